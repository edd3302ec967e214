// @ts-check
// The sequence diagram: its rows, and which of them is chosen.

import { byId, counted, duration, element, messageLink } from "./common.js";
import { Lanes } from "./lanes.js";
import { VirtualList } from "./list.js";

/** @import { Feed, Gap, Row } from "./feeds.js" */

/** @param {string} classes @param {number} at */
function placed(classes, at) {
  const made = element(`span.${classes}`);
  made.style.setProperty("--at", String(at));
  return made;
}

/** @param {Row} row */
function describeEnds({ from, to }) {
  if (!to) return from;
  return `${from} → ${to.length > 2 ? counted(to.length, "agent") : to.join(", ") || "nobody"}`;
}

/** @param {Row} row @param {boolean} showsTimes */
function drawTie({ answers, label, milliseconds }, showsTimes) {
  const delay = showsTimes && milliseconds !== null && `, ${duration(milliseconds)}`;
  if (answers) return element("span.faint", " [", messageLink(answers, `re ${answers}`), delay, "]");
  return label && element("span.faint.tag", ` [${label}]`);
}

/** @param {Row} row @param {Lanes} lanes @param {boolean} showsTimes */
function drawRow(row, lanes, showsTimes) {
  const [from, to] = [lanes.of(row.from), [...new Set(row.to?.map((name) => lanes.of(name)))]];
  const [first, last] = [Math.min(from, ...to), Math.max(from, ...to)];
  const reachedNobody = row.to?.length === 0;
  const line = placed(row.is_reply ? "line.reply" : "line", first);
  line.style.setProperty("--span", String(reachedNobody ? 0.25 : last - first));
  const shape = (/** @type {number} */ at) => (row.tone === "stopped" ? "cross" : at === from ? "self" : at > from ? "right" : "left");
  const label = element(
    "span.label", lanes.isWide && element("span.faint.tag", `${describeEnds(row)} `), element("b.tag", row.verb),
    element("span.words", ` ${row.caption}`), drawTie(row, showsTimes), row.remark && element("b.remark", ` ${row.remark}`),
    element("b.missing"), row.marks.length > 0 && element("b.problem", ` ${row.marks.join(", ")}`),
  );
  const node = element(
    `div.row.${row.tone}`, line, placed("tail", from), ...to.map((at) => placed(`head.${shape(at)}`, at)), reachedNobody && placed("head.nobody", from),
    element("span.gutter", element("span.clock", showsTimes && row.clock), element("span.number", String(row.number))),
    placed("indent", first), label,
  );
  Object.assign(node, { id: `message-${row.number}`, role: "option" });
  node.ariaLabel = `${describeEnds(row)}: ${row.verb} ${row.caption} ${row.remark ?? ""}`;
  node.dataset.message = String(row.number);
  return node;
}

/** @param {Gap} gap */
function drawGap({ number, skipped }) {
  const words = number === 1 ? `${counted(skipped, "earlier message")} no longer kept` : `${counted(skipped, "message")} skipped`;
  return element("div.gap", element("span", words));
}

export class Diagram {
  /** @type {?Feed} */
  feed = null;
  /** The number of the chosen message. @type {?number} */
  chosen = null;
  showsTimes = false;
  #box = byId("traffic");
  #lanes = new Lanes();
  /** The nodes of the items in view. @type {Map<Row | Gap, HTMLElement>} */
  #nodes = new Map();
  /** Keys are obeyed in turn, since a row may have to be fetched. */
  #keys = Promise.resolve();
  list = new VirtualList(this.#box, byId("track"), (first, end) => this.#draw(first, end));

  /** @param {(number: number) => void} onChoice @param {(error: unknown) => void} onError */
  constructor(onChoice, onError) {
    this.onChoice = onChoice;
    this.onError = onError;
    this.#box.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
      const page = this.list.rowsInView;
      const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      this.#keys = this.#keys.then(() => this.#move(step)).catch(onError);
    });
    new ResizeObserver(() => this.refresh()).observe(this.#box);
  }

  /** Shows another feed, with the chosen message still in view. @param {Feed} feed */
  async show(feed) {
    const keepsPlace = this.chosen !== null && !this.list.isFollowing;
    const place = keepsPlace ? await feed.place(this.chosen ?? 0) : 0;
    this.feed = feed;
    this.refresh();
    if (keepsPlace || this.showsTimes) this.list.reveal(place);
    else this.list.follow();
  }

  /** Draws what has changed in the feed. */
  refresh() {
    if (!this.feed) return;
    if (this.#lanes.arrange(this.feed.lanes, this.feed.isCrowded)) this.#nodes.clear();
    this.list.setLength(this.feed.length);
  }

  /** Chooses a message, and scrolls to where it is or would be. @param {number} number */
  async choose(number) {
    this.chosen = number;
    this.onChoice(number);
    if (this.feed) this.list.reveal(await this.feed.place(number));
  }

  /** Chooses the row that is `step` rows from the chosen one, passing over a gap. @param {number} step */
  async #move(step) {
    const { feed, chosen } = this;
    if (!feed?.length) return;
    const start = chosen !== null ? await feed.place(chosen) : this.showsTimes ? -1 : feed.length;
    // If the chosen message is hidden, the row in its place is already one further on.
    const isHidden = chosen !== null && (start >= feed.length || (await feed.load(start))?.number !== chosen);
    const index = Math.max(0, Math.min(feed.length - 1, start + step - Number(isHidden && step > 0)));
    for (const at of [index, index + Math.sign(step), index - Math.sign(step)]) {
      const item = at >= 0 && at < feed.length && (await feed.load(at));
      if (!item || "skipped" in item) continue;
      await this.choose(item.number);
      if (step === Infinity) this.list.follow();
      return;
    }
  }

  /** @param {number} first @param {number} end */
  #draw(first, end) {
    const { feed } = this;
    if (!feed) return [];
    const items = Array.from({ length: end - first }, (_, at) => feed.item(first + at));
    if (items.includes(undefined)) {
      feed.load(first + items.indexOf(undefined)).then((item) => item && this.list.render(), this.onError);
    }
    const earlier = this.#nodes;
    this.#nodes = new Map();
    const nodes = items.map((item) => {
      if (!item) return element("div.loading");
      const node = earlier.get(item) ?? ("skipped" in item ? drawGap(item) : drawRow(item, this.#lanes, this.showsTimes));
      this.#nodes.set(item, node);
      return node;
    });
    this.#mark();
    byId("latest").hidden = this.showsTimes || this.list.isAtEnd;
    return nodes;
  }

  /** Marks the chosen row, the rows tied to it, and what each question lacks. */
  #mark() {
    const rows = [...this.#nodes].flatMap(([item, node]) => ("skipped" in item ? [] : [{ row: item, node }]));
    const own = rows.find(({ row }) => row.number === this.chosen)?.row;
    for (const { row, node } of rows) {
      node.ariaSelected = String(row === own);
      node.classList.toggle("related", (row.answers !== null && row.answers === this.chosen) || own?.answers === row.number);
      node.classList.toggle("unanswered", !!row.missing);
      const [missing, words] = [node.querySelector(".missing"), row.missing ? ` ${row.missing}` : ""];
      if (missing && missing.textContent !== words) missing.textContent = words;
    }
    this.#box.setAttribute("aria-activedescendant", own ? `message-${own.number}` : "");
  }
}
