// @ts-check
// Where the diagram's rows come from: a running facilitator, or a file. A feed has one filter.

import { ask } from "./common.js";
import { MAX_LANES, nameKey } from "./lanes.js";

/**
 * @typedef {{number: number, from: string, to: ?string[], verb: string, caption: string, tone: string,
 *   label: ?string, is_reply: boolean, answers: ?number, milliseconds: ?number, clock: ?string,
 *   remark: ?string, missing: ?string, marks: string[]}} Row
 * @typedef {{number: number, skipped: number}} Gap Its number is that of the first message that it lacks.
 * @typedef {LiveFeed | FileFeed} Feed
 */

const MAX_HELD = 10_000;
const BLOCK_ROWS = 200;
const MAX_BLOCKS = 50;

export class LiveFeed {
  /** @type {(Row | Gap)[]} */
  #items = [];
  /** The run of the facilitator that the rows are from. */
  run = "";
  hasRestarted = false;
  /** The number of the last message that has been seen. */
  last = 0;
  skipped = 0;
  folded = 0;
  /** @type {string[]} */
  lanes = [];
  isCrowded = false;

  /** @param {string} query */
  constructor(query) {
    this.query = query;
  }

  get length() {
    return this.#items.length;
  }

  /** Whether more rows would push the oldest out. */
  get isFull() {
    return this.length >= MAX_HELD;
  }

  /** @param {number} index @returns {Row | Gap | undefined} */
  item(index) {
    return this.#items[index];
  }

  /** @param {number} index */
  async load(index) {
    return this.item(index);
  }

  /** How many items come before a message. @param {number} number */
  async place(number) {
    return this.#items.findLastIndex((item) => item.number < number) + 1;
  }

  /** Fetches the messages up to `until`, or all of them. @param {?number} until */
  async update(until) {
    const news = await ask(`traffic?${this.query}&after=${this.last}${until === null ? "" : `&until=${until}`}`);
    this.run ||= news.run;
    this.hasRestarted = news.run !== this.run;
    if (this.hasRestarted) return;
    const gaps = news.gaps.map((/** @type {number[]} */ [after, skipped]) => ({ number: after + 1, skipped }));
    for (const item of [...news.rows, ...gaps].sort((a, b) => a.number - b.number)) this.#add(item);
    this.last = news.count;
    this.skipped += news.skipped;
    this.folded += news.folded;
    for (const row of this.#items) {
      if ("skipped" in row) continue;
      if (row.number >= news.first_kept) row.missing = news.missing[row.number] ?? null;
      else if (row.missing === "waiting") row.missing = "end not known";
    }
    if (news.rows.length) this.#chooseLanes();
  }

  /** Forgets the oldest rows, and leaves a gap in their place. */
  trim() {
    if (this.length <= MAX_HELD) return;
    this.#items.splice(0, this.length - MAX_HELD + 1);
    const first = this.#items[0];
    const skipped = first.number - 1 + ("skipped" in first ? first.skipped : 0);
    this.#items.splice(0, "skipped" in first ? 1 : 0, { number: 1, skipped });
  }

  /** @param {Row | Gap} item */
  #add(item) {
    const last = this.#items.at(-1);
    if (last && "skipped" in last && "skipped" in item) {
      this.#items[this.length - 1] = { number: last.number, skipped: last.skipped + item.skipped };
    } else {
      this.#items.push(item);
    }
  }

  /** Gives lanes to the agents that were seen last, since short-lived ones come and go. */
  #chooseLanes() {
    const latest = new Map();
    for (const row of this.#items) {
      if ("skipped" in row) continue;
      for (const name of [row.from, ...(row.to ?? [])]) {
        const key = nameKey(name);
        latest.set(key, { name: latest.get(key)?.name ?? name, number: row.number });
      }
    }
    const agents = [...latest.values()];
    const chosen = new Set(agents.toSorted((a, b) => b.number - a.number).slice(0, MAX_LANES));
    this.lanes = agents.filter((agent) => chosen.has(agent)).map((agent) => agent.name);
    this.isCrowded = agents.length > MAX_LANES;
  }
}

export class FileFeed {
  /** @type {Map<number, {rows?: Row[], loading: Promise<Row[]>}>} */
  #blocks = new Map();
  run = "";
  length = 0;
  folded = 0;
  /** @type {string[]} */
  lanes = [];
  isCrowded = false;

  /** @param {string} query */
  constructor(query) {
    this.query = query;
  }

  /** A row, if it has been loaded. @param {number} index */
  item(index) {
    return this.#blocks.get(Math.floor(index / BLOCK_ROWS))?.rows?.[index % BLOCK_ROWS];
  }

  /** @param {number} index @returns {Promise<Row | undefined>} */
  async load(index) {
    const key = Math.floor(index / BLOCK_ROWS);
    const block = this.#blocks.get(key) ?? { loading: this.#fetch(key) };
    // A map keeps its order, so the first block is the one that was used longest ago.
    this.#blocks.delete(key);
    this.#blocks.set(key, block);
    if (this.#blocks.size > MAX_BLOCKS) this.#blocks.delete([...this.#blocks.keys()][0]);
    try {
      block.rows = await block.loading;
    } catch (error) {
      this.#blocks.delete(key);
      throw error;
    }
    return block.rows[index % BLOCK_ROWS];
  }

  /** How many rows come before a message. @param {number} number @returns {Promise<number>} */
  place(number) {
    return ask(`place/${number}?${this.query}`);
  }

  /** @param {number} key */
  async #fetch(key) {
    const { rows, length, folded, lanes, is_crowded } = await ask(`traffic?${this.query}&start=${key * BLOCK_ROWS}&count=${BLOCK_ROWS}`);
    Object.assign(this, { length, folded, lanes, isCrowded: is_crowded });
    return rows;
  }
}
