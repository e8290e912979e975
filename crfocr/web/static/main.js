// Asks the server how things stand, again and again, and hands that to the right screen.

import { get } from "./api.js";
import { showNotice, tell } from "./dom.js";
import * as draw from "./draw.js";
import * as label from "./label.js";
import * as status from "./status.js";

const PAUSE = 1000; // ms: often enough for counts and a progress bar
const FIRST_PAUSE = 50; // ms, while the first picture is awaited

let state = null;
let timer = null;

async function refresh() {
  try {
    state = await get("state");
    tell("offline", "");
    if (state.screen === "draw") {
      draw.update(state);
    } else {
      status.update(state);
      label.update(state);
    }
  } catch (error) {
    if (state) tell("offline", error.message);
    else showNotice("Nothing can be shown", error.message);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, state?.reading && !state.read ? FIRST_PAUSE : PAUSE);
}

// A screen sends this when it has changed something on the server.
addEventListener("changed", refresh);
refresh();
