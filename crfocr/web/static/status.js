// All round the labelling screen: counts, training, the download and the estimate of error.

import { post, request } from "./api.js";
import { $, counted, element, tell } from "./dom.js";

let refusal = ""; // why the last button did nothing

export function update(state) {
  const forms = state.screen === "forms";
  const read = counted(state.read, forms ? "field" : "picture") + (state.reading ? " so far" : "");
  const [answered, doubtful] = [state.answered, state.doubtful].map((x) => x.toLocaleString("en"));
  tell("counts", `${read} · ${answered} answered · ${doubtful} doubtful left`);
  tell("estimate", estimate(state));
  tell("where", `Answers are saved in ${state.table} · read with ${state.model}`);
  $("actions").hidden = false;
  $("download").hidden = !forms;
  $("download").disabled = state.reading;
  showTraining(state);
  showProblems(state);
}

function estimate({ spot_checks, wrong, wrong_interval }) {
  if (!spot_checks) return "";
  const [low, high] = wrong_interval.map((share) => Math.round(100 * share));
  const found = `${wrong} of ${counted(spot_checks, "spot check")}`;
  return `Wrong among confident readings: ${found}, so probably ${low}% to ${high}%`;
}

function showTraining({ training, progress, labels_lacking, outcome, model }) {
  $("train").hidden = training;
  $("train").disabled = training || labels_lacking > 0;
  $("cancel").hidden = $("progress").hidden = !training;
  if (progress === null) $("progress").removeAttribute("value");
  else $("progress").value = progress;
  const lacking = labels_lacking ? `${counted(labels_lacking, "more answer")} before training` : "";
  tell("train-hint", training ? "Training. You can go on labelling." : lacking);
  tell("outcome", refusal || (outcome ? inWords(outcome, model) : ""));
  $("outcome").classList.toggle("good", !refusal && outcome?.verdict === "kept");
  $("outcome").classList.toggle("bad", Boolean(refusal) || outcome?.verdict === "failed");
}

function inWords({ verdict, held_out, before, after, message }, model) {
  const unseen = `${counted(held_out, "picture")} that neither model trained on`;
  const scores = `${before} read right before and ${after} after`;
  return {
    kept: `Of ${unseen}, ${scores}. The rest is read again with ${model}.`,
    worse: `Of ${unseen}, ${scores}. The old model had fewer wrong letters, so it stays.`,
    untested: "No picture was held out to judge by, so the old model stays. Answer some more.",
    cancelled: "Training was cancelled. The model is as it was.",
    failed: `Training failed, and the model is as it was: ${message}`,
  }[verdict];
}

function showProblems({ problems, problem_count }) {
  const [summary, list] = $("problems").children;
  const words = `${counted(problem_count, "problem")} with files or pages`;
  $("problems").hidden = !problem_count;
  if (summary.textContent === words) return;
  summary.textContent = words;
  list.replaceChildren(...problems.map((problem) => element("li", {}, problem)));
}

async function download() {
  const href = URL.createObjectURL(await (await request("pages.xlsx")).blob());
  element("a", { href, download: "pages.xlsx" }).click();
}

function onClick(id, action) {
  $(id).onclick = async () => {
    refusal = await action().then(() => "", (error) => error.message);
    dispatchEvent(new Event("changed"));
  };
}

onClick("train", () => post("train"));
onClick("cancel", () => post("train/cancel"));
onClick("download", download);
