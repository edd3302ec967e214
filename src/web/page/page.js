// @ts-check
// Keeps the page up to date, and works its controls.

import { HttpError, ask, byId, explain } from "./common.js";
import * as compose from "./compose.js";
import * as panels from "./panels.js";
import * as traffic from "./traffic.js";

const QUIET = byId("empty").textContent;

/** A new view, which records how much of the traffic has been seen through one filter. */
const newView = (filter = "") => ({ filter, after: 0, missed: /** @type {?number} */ (null), skipped: 0, isNew: true });
let view = newView();
let isPaused = false;

/** @param {string} text @param {string} kind */
function showStatus(text, kind) {
  const status = byId("status");
  if (status.textContent !== text) Object.assign(status, { textContent: text, className: kind });
}

/** @param {string} problem */
function showFilterProblem(problem) {
  byId("filter-problem").textContent = problem;
  byId("filter").ariaInvalid = String(!!problem);
}

async function followTraffic() {
  const own = view;
  if (isPaused && !own.isNew) return showStatus("paused", "warning");
  const news = await ask(`traffic?after=${own.after}&filter=${encodeURIComponent(own.filter)}`);
  if (own !== view || (isPaused && !own.isNew)) return;
  if (news.count < own.after) {
    view = newView(own.filter);
    return;
  }
  if (own.isNew) traffic.clear(own.filter ? "No recent message passes this filter." : QUIET);
  const skipped = own.isNew ? 0 : news.skipped + Math.max(0, (news.missed ?? 0) - (own.missed ?? 0));
  Object.assign(own, { after: news.count, missed: news.missed, skipped: own.skipped + skipped, isNew: false });
  traffic.add(news.rows, skipped);
  showFilterProblem("");
  byId("login").hidden = true;
  showStatus(own.skipped ? `live, ${own.skipped.toLocaleString("en")} skipped` : "live", "fine");
}

async function followState() {
  const state = await ask("state");
  panels.showState(state);
  traffic.markOpen(state.waiting);
}

/** @param {unknown} error */
function report(error) {
  const status = error instanceof HttpError ? error.status : 0;
  if (status === 400) return showFilterProblem(explain(error));
  showStatus(status === 401 ? "not signed in" : explain(error), "problem");
  byId("login").hidden = status !== 401;
  byId("login-problem").textContent = sessionStorage.getItem("token") ? explain(error) : "";
  // The facilitator may have restarted, and then its message numbers start again.
  if (!status) view = newView(view.filter);
}

/** Runs `step` for ever. It waits after each run, so a slow page asks less often. @param {() => Promise<void>} step @param {number} wait */
async function repeat(step, wait) {
  for (;;) {
    await step().catch(report);
    await new Promise((resume) => setTimeout(resume, wait));
  }
}

function togglePause() {
  isPaused = !isPaused;
  byId("pause").ariaPressed = String(isPaused);
  byId("pause").firstChild.textContent = isPaused ? "Resume" : "Pause";
}

let typing = 0;
byId("filter").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => (view = newView(byId("filter").value.trim())), 400);
});
byId("pause").addEventListener("click", togglePause);
byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
byId("login").addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
});
document.addEventListener("keydown", (/** @type {any} */ event) => {
  if (event.key === "Escape") return byId("traffic").focus();
  if (event.target.matches("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  /** @type {Record<string, () => void>} */
  const actions = { "/": () => byId("filter").focus(), m: () => byId("message").focus(), p: togglePause };
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
});

traffic.listen(panels.showMessage);
compose.listen();
byId("traffic").focus();
repeat(followTraffic, 250);
repeat(followState, 1000);
