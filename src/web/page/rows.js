// @ts-check
// One row of the diagram: its arrow and its label.

import { acting, counted, duration, element, messageLink } from "./common.js";

/** @import { Gap, Row } from "./feed.js" */
/** @import { Lanes } from "./lanes.js" */

/** @param {string} classes @param {number} at */
function placed(classes, at) {
  const made = element(`span.${classes}`);
  made.style.setProperty("--at", String(at));
  return made;
}

/** @param {string[]} names */
const some = (names) => (names.length > 2 ? counted(names.length, "agent") : names.join(", "));

/** @param {Row} row */
function drawTie({ answers, unknown_label, label, milliseconds }) {
  if (unknown_label) return element("span.faint.tag.tie", ` [re ${unknown_label}]`);
  if (!answers) return label && element("span.faint.tag.tie", ` [${label}]`);
  // The keyboard has this link in the side panel, which does not scroll away under it.
  const link = Object.assign(messageLink(answers, `re ${answers}`), { tabIndex: -1 });
  return element("span.faint.tie", " [", link, milliseconds !== null && `, ${duration(milliseconds)}`, "]");
}

/** @param {Row} row @param {Lanes} lanes @param {boolean} showsTimes */
export function drawRow(row, lanes, showsTimes) {
  const stored = row.stored ?? [];
  const receivers = [...new Set([...(row.to ?? []), ...stored])];
  const reached = new Set(receivers.filter((name) => !stored.includes(name)).map((name) => lanes.of(name)));
  const [from, to] = [lanes.of(row.from), [...new Set(receivers.map((name) => lanes.of(name)))]];
  const [first, last] = [Math.min(from, ...to), Math.max(from, ...to)];
  const reachedNobody = !!row.to && !to.length;
  const line = placed(row.is_reply ? "line.reply" : "line", first);
  line.style.setProperty("--span", String(reachedNobody ? 0.25 : last - first));
  const direction = (/** @type {number} */ at) => (at === from ? "self" : at > from ? "right" : "left");
  const shape = (/** @type {number} */ at) => (row.tone === "stopped" ? "cross" : reached.has(at) ? direction(at) : "box");

  const ends = row.to ? `${row.from} → ${some(receivers) || "nobody"}` : row.from;
  const { remarks, failure } = row;
  const label = element(
    "span.label", lanes.isWide && element("span.faint.tag.ends", `${ends} `), element("b.tag", row.verb),
    element("span.words", ` ${row.caption}`), drawTie(row), remarks && element("b.remark", ` ${remarks}`),
    row.missing && element("b.missing", `${remarks && ","} ${row.missing}`), failure && element("b.problem", `${remarks && ","} ${failure}`),
    row.marks.length > 0 && element("b.problem", ` ${row.marks.join(", ")}`),
  );
  const node = element(
    `div.row.${row.tone}`, line, placed("tail", from), ...to.map((at) => placed(`head.${shape(at)}`, at)), reachedNobody && placed("head.nobody", from),
    element("span.gutter", element("span.clock", showsTimes && row.clock), element("span.number", String(row.number))),
    placed("indent", first), label,
  );
  node.classList.toggle("unanswered", !!row.missing);
  node.classList.toggle("stored", stored.length > 0 && !reached.size);
  const ariaLabel = `${ends}: ${row.verb} ${row.caption} ${remarks} ${row.missing ?? ""} ${failure ?? ""} ${row.marks.join(" ")}`;
  return acting(Object.assign(node, { id: `message-${row.number}`, role: "option", ariaLabel }), "choose", row.number);
}

/** @param {Gap} gap */
export const drawGap = (gap) => element("div.gap", element("span", gap.words));
