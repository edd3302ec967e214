// @ts-check
// The diagram's rows. The server holds the history, live or from a file, and the page one block of it.

import { read } from "./common.js";

/** @import { View } from "./address.js" */

/**
 * @typedef {{number: number, from: string, to: ?string[], stored?: string[], verb: string,
 *   caption: string, tone: string, label: ?string, is_reply: boolean, answers: ?number, unknown_label: ?string, milliseconds: ?number,
 *   clock: ?string, remarks: string, failure: ?string, missing: ?string, marks: string[]}} Row
 * @typedef {{number: number, skipped: number, words: string}} Gap
 * @typedef {{last: number, start: number, length: number, shown: number, folded: number, skipped: number, lanes: string[],
 *   is_crowded: boolean, rows: (Row | Gap)[]}} Block Some rows from `start` on, of `length` in all. `shown` of those are no gaps.
 * @typedef {{index: number, is_shown: boolean}} Place `index` counts the rows before a message.
 */

/** How many rows are fetched on each side of those in view. */
const MARGIN = 50;

/** @type {Block} */
export const NO_ROWS = { last: 0, start: 0, length: 0, shown: 0, folded: 0, skipped: 0, lanes: [], is_crowded: false, rows: [] };

/** The query that selects a view's rows. @param {View} view @param {?number} until the last number that a paused page shows */
export function selection({ filter, housekeeping, thread }, until) {
  const query = new URLSearchParams({ filter: filter.trim(), brief: String(!housekeeping) });
  if (thread) query.set("thread", String(thread));
  if (until !== null) query.set("until", String(until));
  return String(query);
}

/** @param {string} query @param {number} number @returns {Promise<Place>} */
export const fetchPlace = (query, number) => read(`place/${number}?${query}`);

/** The rows around `count` from `first`, or around the last ones. @param {string} query @param {?number} first @param {number} count @returns {Promise<Block>} */
export function fetchBlock(query, first, count) {
  const start = first === null ? "" : `&start=${Math.max(0, first - MARGIN)}`;
  return read(`rows?${query}${start}&count=${count + 2 * MARGIN}`);
}

/** @param {Block} block @param {number} index @returns {Row | Gap | undefined} */
export const itemAt = (block, index) => block.rows[index - block.start];

/** A message's index, if it is in the block. @param {Block} block @param {number} number */
export function indexIn(block, number) {
  const at = block.rows.findIndex((item) => item.number === number && !("skipped" in item));
  return at < 0 ? null : block.start + at;
}

/**
 * Fetches the rows around `first` again. If older ones have gone meanwhile, they have moved by `shift`.
 * @param {string} query @param {Block} earlier @param {number} first @param {number} count
 */
export async function refetchBlock(query, earlier, first, count) {
  const block = await fetchBlock(query, first, count);
  const index = [first, first + 1].find((at) => "verb" in (itemAt(earlier, at) ?? {}));
  if (index === undefined) return { block, shift: 0 };
  const { number } = earlier.rows[index - earlier.start];
  if (indexIn(block, number) === index) return { block, shift: 0 };
  const place = await fetchPlace(query, number);
  const moved = await fetchBlock(query, place.index, count);
  return { block: moved, shift: (indexIn(moved, number) ?? place.index) - index };
}
