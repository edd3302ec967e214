// @ts-check
// What the reader has chosen to see. It lives in the address, so reload, Back and links work.

import { server } from "./common.js";

/**
 * @typedef {object} View
 * @property {string} filter
 * @property {boolean} housekeeping whether it is shown
 * @property {number} thread the message whose conversation alone is shown, or 0
 * @property {number} message the chosen message, or 0
 * @property {string} tab what the side panel shows. With none, a phone has the panel closed.
 */

/** Browsers refuse an address that changes many times a second. */
const REWRITE_DELAY = 350;

/** The kind of the last change, and the address that is still to be written for it. */
let last = { kind: "", hash: "", timer: 0 };

// What was still to be written belongs to the step that the reader has just left.
addEventListener("popstate", () => {
  clearTimeout(last.timer);
  last = { kind: "", hash: "", timer: 0 };
});

/** @returns {{view: View, isStale: boolean}} `isStale` if it had numbers from another run, which are left out. */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const isStale = (fields.get("run") ?? server.run) !== server.run;
  const number = (/** @type {string} */ name) => (!isStale && /^\d{1,15}$/.test(fields.get(name) ?? "") ? Number(fields.get(name)) : 0);
  const [filter, tab] = [fields.get("filter") ?? "", fields.get("tab") ?? (number("message") ? "message" : "")];
  return { view: { filter, housekeeping: fields.has("housekeeping"), thread: number("thread"), message: number("message"), tab }, isStale };
}

function flush() {
  clearTimeout(last.timer);
  if (last.hash) history.replaceState(null, "", last.hash);
  last.hash = "";
}

/** @param {View} view @param {string} kind Changes of one kind in a row, such as typing, are one step for Back. */
export function writeAddress(view, kind) {
  const fields = Object.entries({ ...view, run: (view.message || view.thread) && server.run }).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(fields.map(([name, value]) => [name, String(value)]))}`;
  if (kind && kind === last.kind) {
    clearTimeout(last.timer);
    last = { kind, hash, timer: setTimeout(flush, REWRITE_DELAY) };
    return;
  }
  flush();
  if (hash === (location.hash || "#")) return;
  history.pushState(null, "", hash);
  last.kind = kind;
}
