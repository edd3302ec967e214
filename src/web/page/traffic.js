// @ts-check
// The sequence diagram.

import { byId, counted, element } from "./common.js";

/**
 * @typedef {{number: number, from: string, to: string[], verb: string, caption: string, tone: string,
 *   label: ?string, is_reply: boolean, answers: ?number}} Row
 * @typedef {{row?: Row, skipped?: number, node?: HTMLElement}} Entry
 */

const MAX_ENTRIES = 400;
const MAX_LANES = 24;
const MIN_GAP = 110;
const CHARACTER_WIDTH = 7.25;

const box = byId("traffic");
/** @type {Entry[]} */
let entries = [];
/** @type {string[]} */
let lanes = [];
let gap = 0;
/** @type {?number} */
let selected = null;
/** The numbers of the messages whose questions are open. @type {Set<number>} */
let open = new Set();

/** @param {string} name */
const lowerCase = (name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
const rows = () => entries.flatMap((entry) => entry.row ?? []);

/** Returns the names of the lanes. Lanes keep their places for as long as their agents are in view. */
function chooseLanes() {
  const names = new Map(rows().flatMap((row) => [row.from, ...row.to]).map((name) => [lowerCase(name), name]));
  const staying = lanes.filter((name) => names.delete(lowerCase(name)));
  const all = [...staying, ...names.values()];
  return all.length > MAX_LANES ? [...all.slice(0, MAX_LANES), "(others)"] : all;
}

/** @param {string} classes @param {number} at @param {...(Node | string | false | null)} children */
function placed(classes, at, ...children) {
  const made = element(`span.${classes}`, ...children);
  made.style.setProperty("--at", String(at));
  return made;
}

/** @param {Row} row @param {Map<string, number>} places */
function drawRow(row, places) {
  const lane = (/** @type {string} */ name) => places.get(lowerCase(name)) ?? MAX_LANES;
  const [from, to] = [lane(row.from), row.to.map(lane)];
  const [first, last] = [Math.min(from, ...to), Math.max(from, ...to)];
  const tie = row.answers ? `re ${row.answers}` : row.label;
  const label = placed(
    "label", first, element("b", row.verb), " ", element("span.words", row.caption),
    tie && element("span.faint", ` [${tie}]`), row.label && element("b.missing", " waiting"),
  );
  const room = Math.max(box.clientWidth - 60, lanes.length * gap) - (first + 0.5) * gap - 16;
  label.classList.toggle("leftward", first > 0 && (label.textContent ?? "").length * CHARACTER_WIDTH > room);
  const line = placed(row.is_reply ? "line.reply" : "line", first);
  line.style.setProperty("--span", String(to.length ? last - first : 0.25));
  const heads = to.map((at) => placed(`head.${at === from ? "self" : at > from ? "right" : "left"}`, at));
  const node = element(
    `div.row.${row.tone}`, element("span.number", String(row.number)), label, line, placed("tail", from),
    ...heads, !to.length && placed("head.nobody", from),
  );
  Object.assign(node, { id: `message-${row.number}`, role: "option" });
  node.ariaLabel = `${row.from} to ${row.to.join(", ") || "nobody"}: ${row.verb} ${row.caption}`;
  node.dataset.number = String(row.number);
  return node;
}

function draw() {
  const follows = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  const chosen = chooseLanes();
  const chosenGap = Math.max(MIN_GAP, Math.min(260, Math.floor((box.clientWidth - 70) / (chosen.length || 1))));
  if (chosenGap !== gap || JSON.stringify(chosen) !== JSON.stringify(lanes)) {
    lanes = chosen;
    gap = chosenGap;
    box.style.setProperty("--gap", `${gap}px`);
    box.style.setProperty("--lanes", lanes.length);
    byId("lanes").replaceChildren(...lanes.map((name) => element("div", Object.assign(element("b", name), { title: name }))));
    byId("rows").replaceChildren();
    for (const entry of entries) delete entry.node;
  }
  const places = new Map(lanes.map((name, at) => [lowerCase(name), at]));
  for (const entry of entries.filter((entry) => !entry.node)) {
    entry.node = entry.row ? drawRow(entry.row, places) : element("div.gap", `${counted(entry.skipped ?? 0, "message")} skipped`);
    byId("rows").append(entry.node);
  }
  byId("empty").hidden = entries.length > 0;
  mark();
  if (follows) box.scrollTop = box.scrollHeight;
}

/** Marks the chosen row, the rows tied to it, and the open questions. */
function mark() {
  const own = rows().find((row) => row.number === selected);
  for (const { row, node } of entries) {
    if (!row || !node) continue;
    node.ariaSelected = String(row === own);
    node.classList.toggle("related", !!own && (row.answers === own.number || own.answers === row.number));
    node.classList.toggle("unanswered", open.has(row.number));
  }
  box.setAttribute("aria-activedescendant", own ? `message-${selected}` : "");
}

/** @param {Row[]} added @param {number} skipped */
export function add(added, skipped) {
  if (!added.length && !skipped) return;
  if (skipped) entries.push({ skipped });
  entries.push(...added.map((row) => ({ row })));
  for (const old of entries.splice(0, Math.max(0, entries.length - MAX_ENTRIES))) old.node?.remove();
  draw();
}

/** @param {string} whenEmpty */
export function clear(whenEmpty) {
  entries = [];
  lanes = [];
  gap = 0;
  byId("empty").textContent = whenEmpty;
  draw();
}

/** @param {number[]} numbers */
export function markOpen(numbers) {
  open = new Set(numbers);
  mark();
}

/** @param {(number: number) => void} onChoice */
export function listen(onChoice) {
  const choose = (/** @type {number} */ number) => {
    selected = number;
    mark();
    byId(`message-${number}`)?.scrollIntoView({ block: "nearest" });
    onChoice(number);
  };
  box.addEventListener("click", (/** @type {any} */ event) => {
    const node = event.target.closest(".row");
    if (node) choose(Number(node.dataset.number));
  });
  box.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    const all = rows();
    const at = all.findIndex((row) => row.number === selected);
    const from = at < 0 ? all.length : at;
    const to = { ArrowUp: from - 1, ArrowDown: from + 1, Home: 0, End: all.length }[event.key];
    if (to === undefined || !all.length) return;
    event.preventDefault();
    choose(all[Math.max(0, Math.min(all.length - 1, to))].number);
  });
  new ResizeObserver(draw).observe(box);
}
