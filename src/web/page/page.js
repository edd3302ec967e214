// @ts-check
// Keeps the page up to date, and works its controls.

import { HttpError, ask, byId, counted, explain, setText } from "./common.js";
import * as compose from "./compose.js";
import { Detail } from "./detail.js";
import { FileFeed, LiveFeed } from "./feeds.js";
import * as panels from "./panels.js";
import { Diagram } from "./traffic.js";

const detail = new Detail();
const diagram = new Diagram((number) => detail.choose(number, diagram.feed?.run ?? ""), report);

/** The answer to `state`. It has `file` if the page shows a file. @type {any} */
let state = null;
let filter = "";
let isBrief = true;
let isPaused = false;
/** The last query that was refused, so that it is not sent again. */
let badQuery = "";

const query = () => `filter=${encodeURIComponent(filter)}&brief=${isBrief}`;

/** @param {string} text @param {string} kind */
function showStatus(text, kind) {
  setText("status", text);
  byId("status").className = kind;
}

/** @param {string} problem */
function showFilterProblem(problem) {
  setText("filter-problem", problem);
  byId("filter").ariaInvalid = String(!!problem);
}

/** Says what is folded away, and why the diagram is empty if it is. */
function showWhatIsHidden() {
  const { length = 0, folded = 0 } = diagram.feed ?? {};
  setText("folded", folded ? `(${folded.toLocaleString("en")} folded)` : "");
  const isUnused = !length && !filter && !state.file;
  let words = state.file ? "The file has no message." : "No messages yet.";
  if (folded) words = `There is only housekeeping here: ${counted(folded, "message")}.`;
  else if (filter) words = `No ${state.file ? "" : "recent "}message passes this filter.`;
  if (isUnused) words += state.command ? " Send one from the box below, or try:" : ` Agents connect to port ${state.port}.`;
  setText("empty-words", words);
  setText("command", (isUnused && state.command) || "");
  byId("empty").hidden = length > 0;
}

async function followFile() {
  if (diagram.feed?.query === query()) return;
  const feed = new FileFeed(query());
  await feed.load(0);
  await diagram.show(feed);
}

/** Follows the facilitator's traffic. Returns the status to show. @returns {Promise<[string, string]>} */
async function followLive() {
  let feed = /** @type {?LiveFeed} */ (diagram.feed);
  // Rows that are being read are not pushed out by new ones.
  const isHeld = isPaused || (!!feed?.isFull && !diagram.list.isFollowing);
  if (feed?.query === query()) await feed.update(isHeld ? feed.last : null);
  if (feed?.hasRestarted && isPaused) return ["paused; the facilitator has restarted", "warning"];
  if (!feed || feed.hasRestarted || feed.query !== query()) {
    const earlier = feed;
    feed = new LiveFeed(query());
    await feed.update(isPaused && earlier ? earlier.last : null);
    if (earlier && earlier.run !== feed.run) {
      diagram.chosen = null;
      detail.clear("The facilitator has restarted. Choose a message in the diagram.");
    }
    await diagram.show(feed);
  }
  if (diagram.list.isFollowing) feed.trim();
  diagram.refresh();
  if (isHeld) return [isPaused ? "paused" : "held while you read", "warning"];
  return [feed.skipped ? `live, ${feed.skipped.toLocaleString("en")} skipped` : "live", "fine"];
}

async function followTraffic() {
  const asked = query();
  if (!state || asked === badQuery) return;
  try {
    if (state.file) {
      await followFile();
      const { title, messages, left_out } = state.file;
      showStatus(`${title}: ${counted(messages, "message")}${left_out ? `; the last ${left_out.toLocaleString("en")} did not fit` : ""}`, "");
    } else {
      showStatus(...(await followLive()));
    }
  } catch (error) {
    if (!(error instanceof HttpError) || error.status !== 400) throw error;
    badQuery = asked;
    showFilterProblem(error.message);
    return showStatus("stopped: the filter has a mistake", "problem");
  }
  badQuery = "";
  showFilterProblem("");
  showWhatIsHidden();
}

async function followState() {
  if (state?.file) return;
  state = await ask("state");
  byId("login").hidden = true;
  byId("compose").hidden = byId("pause").hidden = diagram.showsTimes = !!state.file;
  if (state.file) document.title = `${state.file.title} · kqml`;
  panels.showState(state);
  await detail.refresh();
}

/** @param {unknown} error */
function report(error) {
  const needsToken = error instanceof HttpError && error.status === 401;
  showStatus(needsToken ? "not signed in" : explain(error), "problem");
  byId("login").hidden = !needsToken;
  byId("empty").hidden = true;
  setText("login-problem", sessionStorage.getItem("token") ? explain(error) : "");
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

function toggleHousekeeping() {
  isBrief = !isBrief;
  byId("housekeeping").ariaPressed = String(!isBrief);
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
}

/** Shows an agent's traffic both ways, or all traffic again if it was shown already. @param {string} name */
function toggleAgent(name) {
  const own = `(:agent ${/^[\p{L}\p{N}_-]+$/u.test(name) ? name : JSON.stringify(name)})`;
  filter = byId("filter").value = filter === own ? "" : own;
}

let typing = 0;
byId("filter").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => (filter = byId("filter").value.trim()), 400);
});
byId("pause").addEventListener("click", togglePause);
byId("housekeeping").addEventListener("click", toggleHousekeeping);
byId("theme").addEventListener("click", toggleTheme);
byId("latest").addEventListener("click", () => diagram.list.follow());
byId("login").addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
});
document.addEventListener("click", (/** @type {any} */ event) => {
  const { message, agent } = event.target.closest("[data-message], [data-agent]")?.dataset ?? {};
  if (message) diagram.choose(Number(message)).catch(report);
  else if (agent !== undefined) toggleAgent(agent);
  else return;
  event.preventDefault();
  byId("traffic").focus({ preventScroll: true });
});
document.addEventListener("keydown", (/** @type {any} */ event) => {
  if (event.key === "Escape") return byId("traffic").focus();
  if (event.target.matches("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  /** @type {Record<string, () => void>} */
  const actions = { "/": () => byId("filter").focus(), m: () => byId("message").focus(), p: togglePause, h: toggleHousekeeping };
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
});

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
filter = byId("filter").value.trim();
compose.listen();
byId("traffic").focus();
repeat(followState, 1000);
repeat(followTraffic, 250);
