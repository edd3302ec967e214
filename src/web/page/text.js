// @ts-check
// A message's text: laid out and made harmless for the eye, and exact for the clipboard.

import { acting, byId, element } from "./common.js";

/** @typedef {string | any[]} Tree An atom as it is spelt, or a list of trees. */

/** Characters that cannot be seen, or that would reorder the text around them. */
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;
/** A list that is no longer than this stays on one line. */
const LINE_LENGTH = 40;
/** Lists this deep start folded. */
const FOLDED_DEPTH = 4;
const MAX_INDENT = 16;
/** A long text is in pieces, so that the browser lays out only those in view. */
const PIECE = /[^]{1,100000}/gu;

/** What each text node stands for, if that is not what it shows. @type {WeakMap<Node, string>} */
const exact = new WeakMap();

/** One character for another, so that a place in the shown text is the same place in the exact one. @param {string} unseen */
const standIn = (unseen) => (unseen < " " ? String.fromCharCode(0x2400 + unseen.charCodeAt(0)) : "\ufffd");

/** @param {string} text */
export const harmless = (text) => text.replace(UNSEEN, standIn);

/** @param {string} text @param {string} shown */
function textNode(text, shown = harmless(text)) {
  const node = new Text(shown);
  if (shown !== text) exact.set(node, text);
  return node;
}

/** @param {Tree} tree @returns {string} */
const spell = (tree) => (Array.isArray(tree) ? `(${tree.map(spell).join(" ")})` : tree);

/** @param {Tree} tree */
const isKeyword = (tree) => !Array.isArray(tree) && tree.startsWith(":");

/** Draws a list with a line for each parameter and inner list, and a button that folds it. @param {Tree} tree @param {number} depth @returns {Node} */
function drawTree(tree, depth) {
  const text = spell(tree);
  if (!Array.isArray(tree) || (depth > 0 && text.length <= LINE_LENGTH)) {
    return isKeyword(tree) ? element("span.keyword", textNode(text)) : textNode(text);
  }
  const [head, rest] = [element("b"), element("span.rest")];
  for (const [at, item] of tree.entries()) {
    const startsLine = at > 0 && !isKeyword(tree[at - 1]) && (isKeyword(item) || Array.isArray(item));
    if (at > 0) rest.append(startsLine ? textNode(" ", `\n${"  ".repeat(Math.min(depth + 1, MAX_INDENT))}`) : " ");
    (at === 0 && !Array.isArray(item) ? head : rest).append(drawTree(item, depth + 1));
  }
  const fold = Object.assign(element("button.fold"), { ariaExpanded: String(depth < FOLDED_DEPTH), ariaLabel: "Fold this list" });
  return element("span", depth > 0 && acting(fold, "fold", ""), "(", head, rest, ")");
}

/** Says what the stand-ins in a text stand for. @param {string} text */
function drawLegend(text) {
  const code = (/** @type {string} */ unseen) => `U+${unseen.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  const meanings = [...Map.groupBy(new Set(text.match(UNSEEN)), standIn)].map(([shown, all]) => `${shown} stands for ${all.map(code).join(" or ")}`);
  return meanings.length > 0 && element("p.faint.legend", `${meanings.join(", ")}. A copy is exact.`);
}

/** @param {string} text @param {?Tree} tree */
export function drawText(text, tree) {
  const parts = tree && spell(tree) === text ? [drawTree(tree, 0)] : (text.match(PIECE) ?? []).map((piece) => element("span.piece", textNode(piece)));
  return element("div", element("pre", ...parts), drawLegend(text));
}

/** The exact text before a place in `pre`, with what is folded. @param {Node} pre @param {Node} container @param {number} offset */
function exactBefore(pre, container, offset) {
  const nodes = document.createNodeIterator(pre);
  const stop = container instanceof Text ? container : container.childNodes[offset];
  let [text, isInside] = ["", false];
  for (let node = nodes.nextNode(); node; node = nodes.nextNode()) {
    // A place after an element's last child comes before the first node outside it.
    if (node === stop || (isInside && !container.contains(node))) break;
    isInside ||= node === container;
    text += exact.get(node) ?? node.nodeValue ?? "";
  }
  return container instanceof Text ? text + (exact.get(container) ?? container.data).slice(0, offset) : text;
}

/** Puts the exact text on the clipboard when part of the message is copied. @param {ClipboardEvent} event */
export function copySelection(event) {
  const [selected, pre] = [getSelection(), byId("text").querySelector("pre")];
  if (!pre || !selected || selected.isCollapsed || !pre.contains(selected.anchorNode)) return;
  const { startContainer, startOffset, endContainer, endOffset } = selected.getRangeAt(0);
  const start = pre.contains(startContainer) ? exactBefore(pre, startContainer, startOffset).length : 0;
  const text = pre.contains(endContainer) ? exactBefore(pre, endContainer, endOffset) : exactBefore(pre, pre, Infinity);
  event.clipboardData?.setData("text/plain", text.slice(start));
  event.preventDefault();
}

/** Copies the whole message, and says whether that worked. `navigator.clipboard` is missing from a page on plain HTTP. */
export function copyAll() {
  getSelection()?.selectAllChildren(byId("text").querySelector("pre"));
  const isCopied = document.execCommand("copy");
  getSelection()?.removeAllRanges();
  return isCopied;
}
