// The text box: a reading with its weak letters marked, its rivals, and what is wrong with it.

import { post } from "./api.js";
import { $, element, percent } from "./dom.js";

export const UNREADABLE = "\ufffd";
const WEAK = 0.9; // as in the terminal
const box = $("answer");

let item = null;
let choices = [];
let unreadable = false; // the box is empty, and stands for that and not for an empty field

export const text = () => (unreadable ? UNREADABLE : box.value);

// A text that cannot be typed, in words.
export const spelt = (text) => (text === UNREADABLE ? "unreadable" : text || "empty");

export function show(shown) {
  item = shown;
  choices = choicesOf(item.reading);
  set(item.typed ?? item.answer ?? choices[0].text);
}

export function chooseRival(step) {
  const now = choices.findIndex((choice) => choice.text === text());
  set(choices.at(now < 0 ? 0 : (now + step) % choices.length).text);
}

function choicesOf({ status, alternatives, free }) {
  if (status === "unreadable") return [{ text: UNREADABLE }, { text: "" }];
  const isRival = free && !alternatives.some((guess) => guess.text === free.text);
  const all = isRival ? [...alternatives, { text: free.text }] : alternatives;
  return all.length ? all : [{ text: "" }];
}

function set(chosen) {
  unreadable = chosen === UNREADABLE;
  box.value = unreadable ? "" : chosen;
  box.focus();
  box.select(); // typing replaces it, and an arrow key goes into it
  changed();
}

function changed() {
  box.placeholder = spelt(text());
  const asRead = text() === item.reading.text && box.scrollWidth <= box.clientWidth;
  $("marks").replaceChildren(...(asRead ? item.reading.letters.map(marked) : []));
  $("rivals").replaceChildren(...choices.map(rivalButton));
  check();
}

function marked(letter) {
  return letter.confidence < WEAK ? element("mark", {}, letter.text) : letter.text;
}

function rivalButton(choice) {
  const className = choice.text === text() ? "chosen" : "";
  const sureness = choice.confidence ? [element("small", {}, percent(choice.confidence))] : [];
  const onclick = () => set(choice.text);
  return element("button", { className, onclick }, spelt(choice.text), ...sureness);
}

export async function check() {
  const [checked, typed] = [item, text()];
  if (item.failure) return say(item.failure, "bad");
  if (!item.type) return say("");
  if ($("check").dataset.item !== item.id) say("");
  const problems = await post(`items/${item.id}/check`, { text: typed }).catch(() => []);
  if (checked !== item || typed !== text()) return; // a later check is under way
  const doubt = typed === item.reading.text && item.answer === null && item.reading.problem;
  if (problems.length || doubt) say(problems.join(" · ") || doubt, "doubt");
  else if (item.type === "tick") say("x for a tick, empty for none", "quiet");
  else if (box.value && item.type !== "text") say(`a valid ${item.type}`, "good");
  else say("");
}

function say(message, className = "") {
  Object.assign($("check"), { textContent: message, className }).dataset.item = item.id;
}

box.addEventListener("input", () => {
  unreadable = false;
  item.typed = box.value; // it is still there after going back and forth
  changed();
});
