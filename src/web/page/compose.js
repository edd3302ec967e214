// @ts-check
// The box that a message is typed into.

import { ask, byId, counted, element, explain } from "./common.js";

const box = byId("message");
let timer = 0;
let latest = 0;
let isSending = false;

/** @param {any} diagnostic */
function describe({ is_warning, line, column, problem, cure, excerpt: [before, place, after] }) {
  return element(
    "div",
    element(is_warning ? "p.warning" : "p.problem", `Line ${line}, column ${column}: ${problem}`, cure && `; ${cure}`),
    element("code", before, element("mark", place || " "), after),
  );
}

/** @param {"check" | "send"} action */
async function submit(action) {
  clearTimeout(timer);
  const turn = ++latest;
  const { diagnostics = [], refusals = [], sent = 0, accepted = 0 } = await ask(action, box.value).catch((error) => ({ refusals: [explain(error)] }));
  if (turn !== latest) return;
  box.ariaInvalid = String(diagnostics.some((/** @type {any} */ each) => !each.is_warning));
  const verdicts = refusals.map((/** @type {string} */ refusal) => element("p.problem", refusal));
  if (accepted) verdicts.unshift(element("p.fine", `Sent ${accepted < sent ? `${accepted} of ` : ""}${counted(sent, "message")}.`));
  byId("verdict").replaceChildren(...diagnostics.map(describe), ...verdicts);
}

async function send() {
  if (isSending) return;
  isSending = true;
  await submit("send").finally(() => (isSending = false));
}

export function listen() {
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => submit("check"), 700);
  });
  box.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) send();
  });
  byId("send").addEventListener("click", (/** @type {MouseEvent} */ event) => {
    // The second click of a double click has a `detail` of 2.
    if (event.detail < 2) send();
  });
}
