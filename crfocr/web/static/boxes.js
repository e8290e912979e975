// Drawing, moving and resizing boxes on a scan, in the scan's own pixels.

import { element, place } from "./dom.js";

const SMALLEST = 8; // pixels of the scan: less is a slip of the hand, and no form takes it
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Boxes {
  size = [1, 1];
  edges = new Map(); // of each box's element: left, top, right, bottom

  constructor(sheet, { onDrawn, onChosen }) {
    Object.assign(this, { sheet, onDrawn, onChosen });
    sheet.onpointerdown = (event) => event.button === 0 && this.#press(event);
  }

  // On another scan, the boxes keep their share of the page.
  resize(size) {
    const scale = (edge, index) => Math.round((edge * size[index % 2]) / this.size[index % 2]);
    for (const [box, edges] of this.edges) this.edges.set(box, edges.map(scale));
    this.size = size;
  }

  remove(box) {
    this.edges.delete(box);
    box.remove();
  }

  #press(event) {
    event.preventDefault();
    const start = this.#point(event);
    const old = event.target.closest(".box");
    const box = old ?? this.#add(start);
    const before = this.edges.get(box);
    const moving = old && !event.target.matches(".handle");
    if (old) this.onChosen(box);
    this.sheet.setPointerCapture(event.pointerId);
    this.sheet.onpointermove = (move) => {
      const now = this.#point(move);
      this.#set(box, moving ? this.#moved(before, start, now) : spanned(before, now));
    };
    this.sheet.onlostpointercapture = () => {
      this.sheet.onpointermove = null;
      const [left, top, right, bottom] = this.edges.get(box);
      const tooSmall = Math.min(right - left, bottom - top) < SMALLEST;
      if (tooSmall && old) this.#set(box, before);
      else if (tooSmall) this.remove(box);
      else if (!old) this.onDrawn(box);
    };
  }

  #add(corner) {
    const parts = ["tag", "handle"].map((className) => element("span", { className }));
    const box = this.sheet.appendChild(element("div", { className: "box" }, ...parts));
    this.#set(box, [...corner, ...corner]);
    return box;
  }

  #set(box, edges) {
    this.edges.set(box, edges);
    place(box, edges, this.size);
  }

  #moved([left, top, right, bottom], from, to) {
    const x = clamp(to[0] - from[0], -left, this.size[0] - right);
    const y = clamp(to[1] - from[1], -top, this.size[1] - bottom);
    return [left + x, top + y, right + x, bottom + y];
  }

  #point({ clientX, clientY }) {
    const { left, top, width, height } = this.sheet.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * this.size[axis]));
  }
}

// From the corner that stays to the one under the pointer.
function spanned([left, top], [x, y]) {
  return [Math.min(left, x), Math.min(top, y), Math.max(left, x), Math.max(top, y)];
}
