// @ts-check
// The diagram's lanes. Two agents keep their order whatever is filtered out.

import { agentLink, byId, element } from "./common.js";
import { keyed, redraw } from "./redraw.js";

const MIN_GAP = 84;
const MAX_GAP = 260;
const MAX_RANKS = 10_000;

/** Names are the same whatever the case of their ASCII letters. @param {string} name */
const nameKey = (name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

export class Lanes {
  /** The order in which agents were first seen. @type {Map<string, number>} */
  #ranks = new Map();
  /** @type {Map<string, number>} */
  #places = new Map();
  #drawn = "";
  /** Whether a row may have an end that is out of view, or in the shared lane. */
  isWide = false;

  /** An agent's lane, from 0. @param {string} name */
  of(name) {
    return this.#places.get(nameKey(name)) ?? this.#places.size;
  }

  /** Lays out the lanes. Returns whether that changes anything. @param {string[]} names @param {boolean} isCrowded */
  arrange(names, isCrowded) {
    const box = byId("traffic");
    if (this.#ranks.size > MAX_RANKS) this.#ranks = new Map(this.#places);
    for (const key of names.map(nameKey)) if (!this.#ranks.has(key)) this.#ranks.set(key, this.#ranks.size);
    const rank = (/** @type {string} */ name) => this.#ranks.get(nameKey(name)) ?? 0;
    const sorted = names.toSorted((a, b) => rank(a) - rank(b));
    const room = box.clientWidth - parseFloat(getComputedStyle(box).getPropertyValue("--gutter"));
    const layout = JSON.stringify([sorted, isCrowded, room]);
    if (layout === this.#drawn) return false;
    this.#drawn = layout;
    this.#places = new Map(sorted.map((name, at) => [nameKey(name), at]));

    const count = sorted.length + Number(isCrowded);
    const gap = Math.max(MIN_GAP, Math.min(MAX_GAP, Math.floor(room / (count || 1))));
    this.isWide = isCrowded || count * gap > room;
    box.style.setProperty("--gap", `${gap}px`);
    box.style.setProperty("--lanes", count);
    box.style.setProperty("--view", `${box.clientWidth}px`);
    const heads = sorted.map((name) => keyed(element("div", element("b", agentLink(name))), name));
    if (isCrowded) heads.push(element("div", element("b", "(others)")));
    redraw(byId("lanes"), heads);
    return true;
  }
}
