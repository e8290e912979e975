// The items before and after the one that is shown. The next are loaded, pictures and all, ahead
// of time, and answers are saved in the background, so that Enter never waits for the server.

import { get, post } from "./api.js";
import { element } from "./dom.js";

const AHEAD = 4; // items: a second's worth for the fastest typist, yet still among the least sure
const CONFLICT = 409;

export class Queue {
  ahead = []; // the first is the one that is shown
  behind = [];
  skipped = new Set();
  unsaved = new Set();
  filling = false;
  offline = false; // so an empty queue does not mean that the work is done
  saved = Promise.resolve(); // once all answers so far are

  constructor(onChange) {
    this.onChange = onChange;
  }

  get current() {
    return this.ahead[0];
  }

  async fill() {
    if (this.filling || this.ahead.length >= AHEAD) return;
    this.filling = true;
    const held = [...this.ahead, ...this.unsaved, ...this.skipped].map((item) => item.id);
    const count = AHEAD - this.ahead.length;
    // A server that is gone is reported by the next poll, which also tries this again.
    const reply = await post("next", { count, held }).catch(() => null);
    const items = reply ?? [];
    this.offline = !reply;
    const isNew = (item) => !this.ahead.some((other) => other.id === item.id);
    this.ahead.push(...items.filter(isNew).map(withPictures));
    this.filling = false;
    this.onChange();
    if (items.length === count) this.fill(); // some may have been answered meanwhile
  }

  answer(text) {
    const item = this.current;
    item.typed = text;
    this.unsaved.add(item);
    // Of two answers to one item, the later must arrive last. Others need not wait their turn.
    item.saving = Promise.resolve(item.saving).then(() => this.#save(item, text));
    this.saved = this.saved.then(() => item.saving);
    this.#advance();
  }

  skip() {
    this.skipped.add(this.current);
    this.#advance();
  }

  back() {
    if (this.behind.length) this.#show(this.behind.pop());
  }

  async open(id) {
    await this.saved;
    this.#show(withPictures(await get(`items/${id}`)));
  }

  // After training. The item in view stays, since someone may be typing there.
  dropLaterItems() {
    this.ahead = this.ahead.filter((item, index) => index === 0 || item.failure);
  }

  async #save(item, text) {
    const answer = { text, replaces: item.answer, spot_check: item.spot_check };
    try {
      item.answer = await post(`items/${item.id}/answer`, answer, true);
      item.failure = null;
      this.unsaved.delete(item);
      dispatchEvent(new Event("changed"));
    } catch (error) {
      item.failure = `Not saved: ${error.message}`;
      if (error.status === CONFLICT) {
        item.answer = (await get(`items/${item.id}`).catch(() => item)).answer;
        item.failure = `Another tab answered “${item.answer}”. Enter replaces that; Skip keeps it.`;
      }
      this.unsaved.delete(item);
      this.#bringBack(item);
    }
  }

  // Never in the place of an item that someone is typing for, or it would get the rest of that text.
  #bringBack(item) {
    const inView = this.current;
    this.behind = this.behind.filter((other) => other !== item);
    if (inView?.typed === undefined || inView === item) return this.#show(item);
    this.ahead = [inView, item, ...this.ahead.slice(1).filter((other) => other.id !== item.id)];
  }

  #advance() {
    this.behind.push(this.ahead.shift());
    this.fill();
    this.onChange();
  }

  #show(item) {
    this.skipped.delete(item);
    this.ahead = [item, ...this.ahead.filter((other) => other.id !== item.id)];
    this.onChange();
  }
}

function withPictures(item) {
  const load = (part, alt) => element("img", { src: `api/items/${item.id}/${part}`, alt });
  item.picture = load("picture", "The writing to check");
  if (item.page) item.pagePicture = load("page", "Its page");
  return item;
}
