// @ts-check
// The words and switches around the diagram, which say what it shows and what it hides.

import { byId, counted, element, figure, request, setText } from "./common.js";

/** @import { View } from "./address.js" */
/** @import { Block } from "./feed.js" */

/**
 * @typedef {{run: string, file: ?{title: string, messages: number}, port: ?number,
 *   command: ?string, forgotten: number, counts: Record<string, number>}} State
 */

/** @param {string} text @param {string} kind */
export function showStatus(text, kind) {
  setText("status", text);
  byId("status").className = kind;
}

/** @param {string} problem */
export function showFilterProblem(problem) {
  setText("filter-problem", problem);
  byId("filter").ariaInvalid = String(!!problem);
}

/** @param {View} view @param {boolean} isPaused */
export function showSwitches({ housekeeping, thread }, isPaused) {
  byId("housekeeping").ariaPressed = String(housekeeping);
  byId("conversation").ariaPressed = String(!!thread);
  byId("pause").ariaPressed = String(isPaused);
  setText("pause-words", isPaused ? "Resume" : "Pause");
  byId("thread").hidden = !thread;
  setText("thread-words", `Only the conversation of message ${thread}`);
}

/** Says what the diagram shows, and why it is empty if it is. @param {State} state @param {View} view @param {Block} block @param {boolean} isPaused */
export function showSummary({ file, command, port }, { filter, thread }, { length, shown, folded, skipped }, isPaused) {
  const isNarrowed = !!(filter.trim() || thread);
  const found = isNarrowed ? `, ${figure(shown)} shown` : "";
  if (file) showStatus(`${file.title.replace(/^\S*[/\\]/, "")}: ${counted(file.messages, "message")}${found}`, "");
  else if (isPaused) showStatus(`paused${found}`, "warning");
  else showStatus(`live${found}${skipped ? `, ${figure(skipped)} skipped by this page` : ""}`, "fine");
  byId("status").title = skipped ? "They were routed as usual. The page keeps only a sample of a flood, and drops its oldest messages." : "";

  setText("folded", folded ? `(${figure(folded)} folded)` : "");
  const isUnused = !length && !isNarrowed && !file;
  let words = file ? "The file has no message." : "No messages yet.";
  if (folded) words = `There is only housekeeping here: ${counted(folded, "message")}.`;
  else if (isNarrowed) words = "No message passes this filter.";
  if (!folded && /^\s*\((?!\s*:)/.test(filter)) words += ` A list is a pattern for the whole message. To find it as text, put it in quotes: "${filter.trim()}"`;
  if (isUnused) words += command ? " Send one from the box below, or try:" : ` Agents connect to port ${port}.`;
  setText("empty-words", words);
  setText("command", (isUnused && command) || "");
  byId("empty").hidden = (isNarrowed ? shown : length) > 0;
}

/** @param {number} count how many open questions and runs the server had no room for */
export function showForgotten(count) {
  setText("caveat", count ? `Too many questions and runs were open at once. ${figure(count)} of them were not followed to their end.` : "");
}

export function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
}

/** Downloads a selection. A plain link could not carry the token. @param {string} format @param {string} query */
export async function save(format, query) {
  byId("formats").hidePopover();
  const response = await request(`save.${format}?${query}`);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(element("a"), { href, download: `traffic.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
