// The labelling screen, and its keys.

import { get } from "./api.js";
import { $, counted, percent, showNotice, showScreen, tell } from "./dom.js";
import * as editor from "./editor.js";
import { showPage } from "./page.js";
import { Queue } from "./queue.js";

const queue = new Queue(render);
let state = null;
let shown = null;

export function update(latest) {
  if (state && state.model !== latest.model) queue.dropLaterItems();
  state = latest;
  queue.fill();
}

function render() {
  const item = queue.current;
  if (item && item !== shown) showItem(item);
  else if (item?.failure) editor.check();
  if (!item && !queue.filling) showEnd();
  shown = item;
}

function showItem(item) {
  showScreen("label");
  tell("title", item.title);
  const [words, tone] = badge(item);
  Object.assign($("badge"), { textContent: words, className: `badge ${tone}` });
  $("picture").replaceChildren(item.picture);
  editor.show(item);
  $("side").hidden = !item.page;
  if (item.page) showItsPage(item);
}

// Once more when the answers are saved, since they change what the page's other fields say.
async function showItsPage(item) {
  const open = (id) => queue.open(id);
  showPage(item, open);
  await queue.saved;
  item.page = (await get(`items/${item.id}`).catch(() => item)).page;
  if (item === queue.current) showPage(item, open);
}

function badge({ answer, spot_check, reading }) {
  const sure = `${percent(reading.confidence)} sure`;
  if (answer !== null) return ["answered", "good"];
  if (spot_check) return [`spot check · ${sure}`, "quiet"];
  if (["ok", "blank"].includes(reading.status)) return [sure, "quiet"];
  const words = { unreadable: "looks unreadable", no_match: "nothing valid fits" };
  return [words[reading.status] ?? sure, "doubt"];
}

function showEnd() {
  if (queue.offline) {
    showNotice("Waiting for the server", `The answers so far are in ${state.table}.`, { busy: true });
  } else if (state.reading) {
    showNotice("Reading", "The least sure readings will come first.", { busy: true });
  } else if (!state.read) {
    showNotice("Nothing to review", state.problems[0] ?? "These files hold no picture.");
  } else if (queue.skipped.size) {
    const skipped = counted(queue.skipped.size, "picture");
    showNotice("That was the last one", `Reload to see the ${skipped} that you skipped.`);
  } else if (state.screen === "forms") {
    const text = "The spreadsheet has your corrections, and names any rule that is still broken.";
    showNotice("Every doubtful field has an answer", text);
  } else {
    showNotice("Every picture has an answer", `They are in ${state.table}.`);
  }
}

// Each is a button's id too.
const ACTIONS = {
  accept: () => queue.answer(editor.text()),
  unreadable: () => queue.answer(editor.UNREADABLE),
  skip: () => queue.skip(),
  back: () => queue.back(),
  rival: () => editor.chooseRival(1),
};

function act(action) {
  if (queue.current || action === "back") ACTIONS[action]();
}

function onKey(event) {
  if (!state || event.isComposing || event.ctrlKey || event.metaKey) return;
  // By the key's place, since on a Mac Alt changes its letter.
  const withAlt = {
    KeyU: () => act("unreadable"),
    KeyS: () => act("skip"),
    KeyT: () => $("train").click(),
  };
  const plain = {
    Enter: () => act(event.shiftKey ? "back" : "accept"),
    ArrowDown: () => act("rival"),
    ArrowUp: () => queue.current && editor.chooseRival(-1),
  };
  const handle = event.altKey ? withAlt[event.code] : plain[event.key];
  if (!handle || (!event.altKey && event.target.matches("button, summary"))) return;
  event.preventDefault();
  if (!event.repeat) handle(); // a key held down would accept pictures unseen
}

addEventListener("keydown", onKey);
for (const action of Object.keys(ACTIONS)) $(action).onclick = () => act(action);
// A click leaves the keyboard in the text box.
addEventListener("click", (event) => event.target.closest("button") && $("answer").focus());
