// The screen for a new form: a row of settings for each box, a trial, and saving.

import { post } from "./api.js";
import { Boxes } from "./boxes.js";
import { $, element, showScreen, tell } from "./dom.js";

const boxes = new Boxes($("canvas"), { onDrawn: addField, onChosen: choose });
const picture = $("canvas").appendChild(element("img", { alt: "The scan to draw on" }));
const rows = new Map(); // of each box
let scans = null;
let drawn = 0;
let saved = false;

export function update(state) {
  if (scans) return;
  scans = state.scans;
  tell("counts", `A new form: ${state.form}`);
  $("scan").append(...scans.map((scan) => element("option", {}, scan.title)));
  showScan();
  showButtons();
  showScreen("draw");
}

function showScan() {
  const { size } = scans[$("scan").selectedIndex];
  picture.src = `api/scans/${$("scan").selectedIndex}`;
  $("canvas").style.aspectRatio = size.join(" / ");
  boxes.resize(size);
}

function showButtons(busy = false) {
  $("no-fields").hidden = rows.size > 0;
  $("try").disabled = $("save").disabled = busy || !rows.size;
}

function addField(box) {
  const row = $("drafts").appendChild($("draft").content.firstElementChild.cloneNode(true));
  const name = row.querySelector("[name=name]");
  rows.set(box, row);
  name.value = `field${++drawn}`;
  name.oninput = () => (box.querySelector(".tag").textContent = name.value);
  name.oninput();
  row.addEventListener("focusin", () => choose(box));
  row.querySelector("button").onclick = () => removeField(box);
  name.focus();
  name.select();
  showButtons();
}

function removeField(box) {
  rows.get(box).remove();
  rows.delete(box);
  boxes.remove(box);
  showButtons();
}

function choose(chosen) {
  for (const [box, row] of rows) {
    box.classList.toggle("chosen", box === chosen);
    row.classList.toggle("chosen", box === chosen);
  }
}

function draft() {
  const fields = [...rows].map(([box, row]) => {
    const filled = [...row.querySelectorAll("input")].filter((input) => input.value.trim());
    const settings = filled.map((input) => [input.name, input.value.trim()]);
    return { box: boxes.edges.get(box), ...Object.fromEntries(settings) };
  });
  const rules = $("rules").value.split("\n").map((rule) => rule.trim()).filter(Boolean);
  return { scan: $("scan").selectedIndex, filled: !$("blank").checked, fields, rules };
}

async function tryOut() {
  const tried = draft();
  const names = tried.fields.map((field) => field.name);
  const pages = await post("form/try", tried);
  const head = element("tr", {}, ...["scan", ...names, "notes"].map((x) => element("th", {}, x)));
  const table = element("table", {}, head, ...pages.map((page) => trialRow(page, names)));
  $("trial").replaceChildren(element("h2", {}, "The first scans, read with these boxes"), table);
  $("trial").hidden = false;
  $("trial").scrollIntoView({ block: "nearest" });
}

function trialRow(page, names) {
  const cells = names.map((name) => {
    const { text = "", status = "blank" } = page.fields[name] ?? {};
    return element("td", { className: ["ok", "blank"].includes(status) ? "" : "doubt" }, text);
  });
  const notes = element("td", { className: "quiet" }, page.problem ?? page.broken_rules.join("; "));
  const source = element("td", { className: "quiet" }, `${page.source}, page ${page.page}`);
  return element("tr", {}, source, ...cells, notes);
}

async function save() {
  await post("form", draft());
  saved = true;
  dispatchEvent(new Event("changed"));
}

function onClick(id, action) {
  $(id).onclick = async () => {
    showButtons(true);
    tell("draw-error", await action().then(() => "", (error) => error.message));
    showButtons(saved);
  };
}

onClick("try", tryOut);
onClick("save", save);
$("scan").onchange = showScan;
// The boxes are only in this tab until they are saved.
addEventListener("beforeunload", (event) => rows.size && !saved && event.preventDefault());
