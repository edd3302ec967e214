// @ts-check
// The side panel: its tabs, and the list that is open, a page at a time.

import { drawAgents } from "./agents.js";
import { acting, byId, clamp, counted, element, figure, read, setText } from "./common.js";
import { drawItem } from "./items.js";
import { keyed, redraw } from "./redraw.js";

const PAGE_ITEMS = 100;
/** Each list's title. A facilitator has some of them, and a file has others. @type {Record<string, string>} */
const TITLES = {
  findings: "Findings", open: "Open", failed: "Failed", letters: "Dead letters", runs: "Runs",
  breakers: "Breakers", slowest: "Slowest", nodes: "Nodes", agents: "Agents",
};
/** The lists that the heading counts, and what it calls their items. */
const TROUBLE = { open: "open question", failed: "failed question", breakers: "open breaker", letters: "dead letter", findings: "finding" };
/** The lists that have a tab even when they are empty. */
const ALWAYS_SHOWN = ["findings", "open", "failed", "letters", "agents"];

export class Panels {
  /** How many items each list has. @type {Record<string, number>} */
  #counts = {};
  #isFile = false;
  /** How many dead letters the facilitator no longer keeps. */
  #droppedLetters = 0;
  /** A list's name, or "message". */
  #tab = "message";
  #chosen = 0;
  #order = { sort: "name", descending: false };
  /** Where the reader is in each list. @type {Record<string, {page: number, scroll: number}>} */
  #places = {};
  /** Counts the requests, so that a slow answer is not drawn over a later one. */
  #turn = 0;
  #box = byId("listing");

  constructor() {
    byId("tabs").addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step && !event.altKey) this.step(step);
    });
    this.#box.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (step && this.#focusItem(step)) event.preventDefault();
    });
  }

  get #place() {
    return (this.#places[this.#tab] ??= { page: 0, scroll: 0 });
  }

  /** @param {{counts: Record<string, number>, file: unknown, letters_dropped?: number}} state */
  count({ counts, file, letters_dropped = 0 }) {
    [this.#counts, this.#isFile, this.#droppedLetters] = [counts, !!file, letters_dropped];
    const nouns = Object.entries(file ? { ...TROUBLE, open: "unanswered question" } : TROUBLE).filter(([list]) => counts[list]);
    const links = nouns.map(([list, noun]) => keyed(acting(element("button", counted(counts[list], noun)), "tab", list), list));
    redraw(byId("trouble"), links);
    this.#drawTabs();
  }

  /** Drops what belongs to a run that has ended. */
  clear() {
    this.#places = {};
    redraw(this.#box, []);
  }

  /** @param {string} wanted a tab @param {number} chosen the chosen message */
  async open(wanted, chosen) {
    const tab = Object.hasOwn(this.#counts, wanted) ? wanted : "message";
    document.body.dataset.tab = wanted && tab;
    this.#chosen = chosen;
    if (tab === this.#tab) return;
    this.#place.scroll = this.#box.scrollTop;
    this.#tab = tab;
    byId("chosen").hidden = tab !== "message";
    this.#box.hidden = tab === "message";
    this.#box.setAttribute("aria-labelledby", `tab-${tab}`);
    redraw(this.#box, []);
    byId("pager").hidden = true;
    this.#drawTabs();
    await this.refresh();
  }

  /** Opens the next or the previous tab. @param {number} step */
  step(step) {
    const tabs = [...byId("tabs").children];
    const next = tabs.at((tabs.indexOf(byId(`tab-${this.#tab}`)) + step) % tabs.length);
    next.focus();
    next.click();
  }

  /** @param {number} pages */
  async turn(pages) {
    this.#place.page = clamp(this.#place.page + pages, Math.ceil(this.#counts[this.#tab] / PAGE_ITEMS) - 1);
    await this.refresh();
    this.#box.scrollTop = 0;
  }

  /** Sorts the agents: names upwards and counts downwards, and the other way the second time. @param {string} sort */
  sort(sort) {
    this.#order = { sort, descending: sort === this.#order.sort ? !this.#order.descending : sort !== "name" };
    return this.turn(-Infinity);
  }

  async refresh() {
    const [turn, list, place, order] = [++this.#turn, this.#tab, this.#place, this.#order];
    if (list === "message") return;
    place.page = clamp(place.page, Math.ceil(this.#counts[list] / PAGE_ITEMS) - 1);
    const start = place.page * PAGE_ITEMS;
    const sorting = list === "agents" ? `&sort=${order.sort}&descending=${order.descending}` : "";
    const { count, items } = await read(`list/${list}?start=${start}&count=${PAGE_ITEMS}${sorting}`);
    if (turn !== this.#turn) return;
    const wasEmpty = !this.#box.firstChild;
    const drawn = list === "agents" ? drawAgents(items, order) : element("ul", ...items.map((/** @type {any} */ item) => this.#drawItem(item)));
    if (list === "letters" && this.#droppedLetters) drawn.append(element("li.faint", `${counted(this.#droppedLetters, "earlier one")} no longer kept`));
    redraw(this.#box, [Object.assign(drawn, { id: list })]);
    byId("pager").hidden = count <= PAGE_ITEMS;
    setText("range", `${figure(start + 1)}–${figure(start + items.length)} of ${figure(count)}`);
    if (wasEmpty) this.#box.scrollTop = place.scroll;
  }

  /** Focuses the link of the item beside the focused or the chosen one, if there is such. @param {number} step */
  #focusItem(step) {
    const links = [...this.#box.querySelectorAll(".place a, tbody th a")];
    const own = this.#box.querySelector(":is(li, tbody):focus-within") ?? this.#box.querySelector("[aria-current]");
    const next = links[links.findIndex((link) => own?.contains(link)) + step];
    next?.focus();
    return !!next;
  }

  /** @param {any} item */
  #drawItem(item) {
    const drawn = keyed(drawItem(this.#tab, item), item.number);
    if (item.number === this.#chosen) drawn.ariaCurrent = "true";
    return item.number ? acting(drawn, "jump", item.number) : drawn;
  }

  #drawTabs() {
    const isShown = (/** @type {string} */ list) => list in this.#counts && (this.#counts[list] || ALWAYS_SHOWN.includes(list) || list === this.#tab);
    const tabs = ["message", ...Object.keys(TITLES).filter(isShown)].map((name) => {
      const title = name === "open" && this.#isFile ? "Unanswered" : (TITLES[name] ?? "Message");
      const count = this.#counts[name] > 0 && element(name in TROUBLE ? "span.count.warning" : "span.count", figure(this.#counts[name]));
      const isOpen = name === this.#tab;
      const tab = Object.assign(element("button", title, count), { id: `tab-${name}`, role: "tab", ariaSelected: String(isOpen), tabIndex: isOpen ? 0 : -1 });
      return keyed(acting(tab, "tab", name), name);
    });
    redraw(byId("tabs"), tabs);
  }
}
