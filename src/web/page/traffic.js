// @ts-check
// The sequence diagram: which rows are in view, and which of them is chosen.

import { byId, clamp, element } from "./common.js";
import { NO_ROWS, fetchBlock, fetchPlace, indexIn, itemAt, refetchBlock } from "./feed.js";
import { Lanes } from "./lanes.js";
import { VirtualList } from "./list.js";
import { drawGap, drawRow } from "./rows.js";

/** @import { Block } from "./feed.js" */

export class Diagram {
  block = NO_ROWS;
  /** The selection that the block is from. */
  query = "";
  /** The number of the chosen message, or 0. */
  chosen = 0;
  isFile = false;
  #box = byId("traffic");
  #lanes = new Lanes();
  /** The nodes of the rows in view, by their JSON. @type {Map<string, HTMLElement>} */
  #nodes = new Map();
  list = new VirtualList(this.#box, byId("track"), (first, end) => this.#draw(first, end));

  /** @param {() => void} onLack is called when the reader scrolls to rows that are not in the block */
  constructor(onLack) {
    this.onLack = onLack;
    new ResizeObserver(() => this.#take(this.block)).observe(this.#box);
  }

  clear() {
    this.query = "";
    this.#lanes = new Lanes();
    this.#take(NO_ROWS);
  }

  /** Fetches the rows in view, and keeps them where they are. @param {string} query */
  async update(query) {
    const { isFollowing, firstInView, rowsInView } = this.list;
    const { block, shift } = isFollowing && !this.isFile
      ? { block: await fetchBlock(query, null, rowsInView), shift: 0 }
      : await refetchBlock(query, this.block, firstInView, rowsInView);
    this.query = query;
    this.#take(block, shift);
  }

  /** Shows a selection from a file's start, or from the latest message on. @param {string} query */
  async open(query) {
    const block = await fetchBlock(query, this.isFile ? 0 : null, this.list.rowsInView);
    this.query = query;
    this.#take(block);
    if (this.isFile) this.list.reveal(0);
    else this.list.follow();
  }

  /** Shows a selection where a message is, or would be. @param {string} query @param {number} number */
  async reveal(query, number) {
    let { block } = this;
    let index = query === this.query ? indexIn(block, number) : null;
    if (index === null) {
      const place = await fetchPlace(query, number);
      block = await fetchBlock(query, place.index - this.list.rowsInView, 2 * this.list.rowsInView);
      index = indexIn(block, number) ?? place.index;
    }
    this.query = query;
    this.#take(block);
    this.list.reveal(index);
    this.#revealArrow(number);
  }

  /** The number of the message that is `step` rows from the chosen one, passing over a gap. @param {number} step */
  async neighbour(step) {
    const { query, chosen } = this;
    let { block } = this;
    let start = chosen ? indexIn(block, chosen) : this.isFile ? -1 : block.length;
    if (start === null) {
      const place = await fetchPlace(query, chosen);
      // If the chosen message is hidden, the row in its place is already one further on.
      start = place.index - Number(!place.is_shown && step > 0);
    }
    const index = clamp(start + step, block.length - 1);
    const candidates = [index, index + Math.sign(step), index - Math.sign(step)].map((at) => clamp(at, block.length - 1));
    if (candidates.some((at) => !itemAt(block, at))) block = await fetchBlock(query, index, 1);
    return candidates.map((at) => itemAt(block, at)).find((item) => item && !("skipped" in item))?.number;
  }

  /** Scrolls sideways if none of a message's arrow is in view. @param {number} number */
  #revealArrow(number) {
    const [line, gutter] = [".line", ".gutter"].map((part) => byId(`message-${number}`)?.querySelector(part).getBoundingClientRect());
    if (line && (line.right < gutter.right || line.left > this.#box.getBoundingClientRect().right)) {
      this.#box.scrollLeft += line.left - gutter.right - gutter.width;
    }
  }

  /** @param {Block} block @param {number} shift how far the rows in view have moved */
  #take(block, shift = 0) {
    this.block = block;
    if (this.isFile && block.rows.some((item) => "clock" in item && item.clock)) this.#box.classList.add("timed");
    if (this.#lanes.arrange(block.lanes, block.is_crowded)) this.#nodes.clear();
    this.list.setLength(block.length, shift);
  }

  /** @param {number} first @param {number} end */
  #draw(first, end) {
    const items = Array.from({ length: end - first }, (_, at) => itemAt(this.block, first + at));
    if (items.includes(undefined)) this.onLack();
    const own = items.find((item) => item?.number === this.chosen && "verb" in item);
    const question = own && "verb" in own && own.answers;
    this.#box.setAttribute("aria-activedescendant", own ? `message-${own.number}` : "");
    byId("latest").hidden = this.isFile || this.list.isFollowing || this.list.isAtEnd;

    const earlier = this.#nodes;
    this.#nodes = new Map();
    return items.map((item) => {
      if (!item) return element("div.loading");
      const json = JSON.stringify(item);
      const node = earlier.get(json) ?? ("skipped" in item ? drawGap(item) : drawRow(item, this.#lanes, this.isFile));
      this.#nodes.set(json, node);
      if ("skipped" in item) return node;
      node.ariaSelected = String(item === own);
      node.classList.toggle("related", item.answers === this.chosen || item.number === question);
      return node;
    });
  }
}
