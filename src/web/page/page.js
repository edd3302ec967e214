// @ts-check
// The page's controls and keys.

import { agentFilter, byId, explain, setText } from "./common.js";
import * as compose from "./compose.js";
import { save, toggleTheme } from "./header.js";
import { Session } from "./session.js";
import { copySelection } from "./text.js";

const session = new Session();
const { detail, diagram, panels } = session;

/** @param {HTMLElement} button @param {string} attribute @returns {boolean} the new state */
function toggle(button, attribute) {
  const isOn = button.getAttribute(attribute) !== "true";
  button.setAttribute(attribute, String(isOn));
  return isOn;
}

/** The actions that change the view. They wait for their turn. @type {Record<string, (value: string) => unknown>} */
const changes = {
  choose: (number) => session.change({ message: Number(number), tab: "message" }),
  jump: (number) => session.jump(Number(number)),
  tab: (tab) => session.change({ tab }, "tabs"),
  agent: (name) => session.change({ filter: session.view.filter === agentFilter(name) ? "" : agentFilter(name), thread: 0 }),
  housekeeping: () => session.change({ housekeeping: !session.view.housekeeping }),
  conversation: () => session.change(session.view.thread || !session.view.message ? { thread: 0 } : { thread: session.view.message, filter: "" }),
  everything: () => session.change({ thread: 0 }),
  pause: () => session.togglePause(),
  latest: () => diagram.list.follow(),
  turn: (pages) => panels.turn(Number(pages)),
  sort: (column) => panels.sort(column),
};

/** The actions that happen at once. @type {Record<string, (value: string, control: any) => unknown>} */
const commands = {
  copy: () => detail.copy(),
  fold: (_, button) => toggle(button, "aria-expanded"),
  large: () => document.body.classList.toggle("large", toggle(byId("large"), "aria-pressed")),
  save: (format) => save(format, diagram.query).catch((error) => setText("notice", `Nothing was saved. ${explain(error)}`)),
  theme: toggleTheme,
};

/** @param {string} action @param {string} [value] @param {HTMLElement} [control] */
async function act(action, value = "", control) {
  if (action in commands) return commands[action](value, control);
  await session.inTurn(() => changes[action](value));
  // The control may have gone, and taken the focus with it.
  if (document.activeElement === document.body || !document.activeElement?.checkVisibility()) byId("traffic").focus({ preventScroll: true });
}

/** @type {Record<string, () => unknown>} */
const keys = {
  "/": () => byId("filter").focus(),
  m: () => byId("message").focus(),
  s: () => byId("save").click(),
  "[": () => panels.step(-1),
  "]": () => panels.step(1),
  c: () => act("copy"),
  h: () => act("housekeeping"),
  l: () => act("large"),
  p: () => act("pause"),
  t: () => act("conversation"),
};

document.addEventListener("click", (/** @type {any} */ event) => {
  const control = event.target.closest("[data-action]");
  // A link may be opened in another tab, and an item's text may be selected.
  if (!control || (control.href && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
  if (control.matches("li") && !getSelection()?.isCollapsed) return;
  event.preventDefault();
  act(control.dataset.action, control.dataset.value, control);
});
document.addEventListener("keydown", (/** @type {any} */ event) => {
  if (event.key === "Escape" && !byId("formats").matches(":popover-open")) {
    // A search box would empty itself.
    event.preventDefault();
    return byId("traffic").focus();
  }
  const isCommand = event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
  if (event.target.matches("input, textarea") || isCommand || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});
byId("traffic").addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
  if (event.key === "Enter" && event.target === byId("traffic")) return act("tab", "message").then(() => byId("chosen").focus());
  const page = diagram.list.rowsInView;
  const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
  if (step === undefined) return;
  event.preventDefault();
  session.inTurn(() => session.move(step));
});

let typing = 0;
function search() {
  clearTimeout(typing);
  session.inTurn(() => session.change({ filter: byId("filter").value }, "typing"));
}
byId("filter").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, 300);
});
byId("filter").addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  search();
  byId("traffic").focus();
});
byId("login").addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
});
document.addEventListener("copy", copySelection);
addEventListener("popstate", () => session.inTurn(() => session.restore()));

/** Runs `step` for ever. It waits after each run, so a slow page asks less often. @param {() => unknown} step @param {number} wait */
async function repeat(step, wait) {
  for (;;) {
    await Promise.resolve(step()).catch((error) => session.report(error));
    await new Promise((resume) => setTimeout(resume, wait));
  }
}

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
compose.listen();
byId("traffic").focus();
repeat(() => session.followState(), 1000);
repeat(() => session.isLive && session.followTraffic(), 250);
