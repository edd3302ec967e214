// @ts-check
// The box that a message is typed into, and the verdict under it.

import { ask, byId, counted, element, explain, messageLink } from "./common.js";

const box = byId("message");
let timer = 0;
/** Counts edits and sends, so that an answer which comes after another is known to be old. */
let latest = 0;
let isSending = false;

/** @param {...(Node | false)} parts */
const show = (...parts) => byId("verdict").replaceChildren(...parts.filter(Boolean));

const unsent = () => box.value.trim() !== "" && element("p.faint", "Not sent yet.");

/** @param {any} diagnostic */
function describeDiagnostic({ is_warning, line, column, problem, cure, excerpt: [before, place, after] }) {
  return element(
    "div",
    element(is_warning ? "p.warning" : "p.problem", `Line ${line}, column ${column}: ${problem}`, cure && `; ${cure}`),
    element("code", before, element("mark", place || " "), after),
  );
}

/** Marks the box as right or wrong. @param {any[]} diagnostics */
function judge(diagnostics) {
  box.ariaInvalid = String(diagnostics.some((each) => !each.is_warning));
  return diagnostics.map(describeDiagnostic);
}

/** What became of each message. @param {any} answer */
function describeOutcomes({ typed, arrived, is_fine, outcomes }) {
  if (typed === 0) return [element("p.problem", "Nothing was sent.")];
  const lines = outcomes.map((/** @type {any} */ { place, outcome: { number, tone, words } }) =>
    element(`p.${tone}`, typed > 1 && `Message ${place}: `, words, " ", number !== null && messageLink(number, `Row ${number}`)),
  );
  if (outcomes.length < typed) lines.push(element("p.faint", `And ${counted(typed - outcomes.length, "other message")}.`));
  const count = `${arrived < typed ? `${arrived} of ` : ""}${counted(typed, "message")}`;
  return [arrived > 0 && element(is_fine ? "p.fine" : "p.warning", `Sent ${count}.`), ...lines];
}

async function check() {
  const turn = latest;
  const lines = await ask("check", box.value).then(
    ({ diagnostics }) => (turn === latest ? judge(diagnostics) : []),
    (error) => [element("p.problem", explain(error))],
  );
  if (turn === latest) show(...lines, unsent());
}

async function send() {
  if (isSending) return;
  isSending = true;
  clearTimeout(timer);
  const turn = ++latest;
  show(element("p.faint", "Sending…"));
  try {
    const answer = await ask("send", box.value);
    if (turn === latest) return show(...judge(answer.diagnostics), ...describeOutcomes(answer));
    // The box has been edited meanwhile. Its check must not wipe out this news.
    clearTimeout(timer);
    latest++;
    show(unsent(), element("p.faint", "Before your edit:"), ...describeOutcomes(answer).slice(answer.typed ? 1 : 0));
  } catch (error) {
    show(element("p.problem", explain(error)));
  } finally {
    isSending = false;
  }
}

export function listen() {
  box.addEventListener("input", () => {
    latest++;
    show(unsent());
    clearTimeout(timer);
    timer = setTimeout(check, 700);
  });
  box.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) send();
  });
  byId("send").addEventListener("click", (/** @type {MouseEvent} */ event) => {
    // The second click of a double click has a `detail` of 2.
    if (event.detail < 2) send();
  });
}
