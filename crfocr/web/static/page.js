// The page beside a form's field, with all its fields. A click on one opens it.

import { $, element, place } from "./dom.js";

export function showPage(item, open) {
  const { size, fields } = item.page;
  const boxes = [];
  const rows = [];
  for (const field of fields) {
    const onclick = () => open(field.id);
    const tone = field.doubtful ? "doubt" : "";
    const chosen = field.id === item.id ? "chosen" : "";
    const box = element("div", { className: `box ${tone} ${chosen}`, title: field.name, onclick });
    place(box, field.box, size);
    boxes.push(box);
    const name = element("span", { className: tone || "quiet" }, field.name);
    const text = element("span", { className: tone }, field.text);
    rows.push(element("button", { className: chosen, onclick }, name, text));
  }
  $("page").style.aspectRatio = size.join(" / ");
  $("page").replaceChildren(item.pagePicture, ...boxes);
  $("fields").replaceChildren(...rows);
}
