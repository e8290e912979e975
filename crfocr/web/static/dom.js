// Small helpers for the document. Text only ever goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Shows the element with this text, or hides it if there is none.
export function tell(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // or a screen reader says it again
  $(id).hidden = !text;
}

export function showScreen(shown) {
  for (const id of ["notice", "label", "draw"]) $(id).hidden = id !== shown;
}

export function showNotice(title, text, { busy = false } = {}) {
  tell("notice-title", title);
  tell("notice-text", text);
  $("spinner").hidden = !busy;
  showScreen("notice");
}

// Puts an element over a box of a page, at whatever size that is shown.
export function place(node, [left, top, right, bottom], [width, height]) {
  node.style.left = `${(100 * left) / width}%`;
  node.style.top = `${(100 * top) / height}%`;
  node.style.width = `${(100 * (right - left)) / width}%`;
  node.style.height = `${(100 * (bottom - top)) / height}%`;
}

// Rounded down, so that only what is certain shows as 100%.
export const percent = (share) => (share < 0.01 ? "<1%" : `${Math.floor(100 * share)}%`);

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
