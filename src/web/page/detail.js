// @ts-check
// The panel that shows the chosen message in full.

import { agentLink, byId, counted, duration, element, explain, hasStatus, messageLink, read, setText } from "./common.js";
import { describeFinding, describeRun } from "./items.js";
import { keyed, redraw } from "./redraw.js";
import { copyAll, drawText, harmless } from "./text.js";

/** @import { Child } from "./common.js" */

/** A longer message is fetched once, unless its question is open. */
const MAX_REFETCHED = 100_000;
/** @type {Intl.DateTimeFormatOptions} */
const CLOCK = { hour: "numeric", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 };

/** @param {{listed: any[], count: number}} list @param {(item: any) => Child[]} describe */
function lines({ listed, count }, describe) {
  const more = count > listed.length ? [element("div.faint", `and ${counted(count - listed.length, "other")}`)] : [];
  return [...listed.map((item) => element("div", ...describe(item))), ...more];
}

/** @param {?number} milliseconds */
const after = (milliseconds) => milliseconds !== null && ` after ${duration(milliseconds)}`;

/** @param {any} message */
function describeDelivery({ to, stored, via, is_stopped, remark }) {
  if (is_stopped) return `nobody: ${via ?? remark}`;
  if (!to) return "the file does not say";
  const reached = to.listed.filter((/** @type {string} */ name) => !stored?.includes(name));
  const more = to.count - to.listed.length;
  return `${reached.join(", ") || (stored?.length ? "nobody at the time" : "nobody")}${more ? ` and ${more} more` : ""}${via ? `: ${via}` : ""}`;
}

/** @param {any} message @returns {HTMLElement[]} */
function describe(message) {
  const { at, file, line, channel, missing, endings, replies, question, findings, stored, from, claimed, refusal, protocol_run, bus } = message;
  /** @type {[string, Child[] | false | null | undefined][]} */
  const facts = [
    ["Status", missing && [element("b.warning", missing)]],
    ["Asked", endings?.count && lines(endings, (each) => [agentLink(each.name), " ", element(`span.${each.tone}`, each.words), after(each.milliseconds)])],
    ["Replies", replies.count && lines(replies, (each) => [messageLink(each.number, `${each.number}`), ` ${each.verb} from ${each.from}`, each.remark && `: ${each.remark}`])],
    ["Replies to", question && [messageLink(question.number, `${question.number}`), after(question.milliseconds), question.meaning && `: ${question.meaning}`]],
    ["Protocol", protocol_run && describeRun(protocol_run)],
    ["Sender", claimed && [`${from}, who claimed to be ${claimed}`]],
    ["Reason", refusal && [element("b.problem", refusal.reason), ` ${refusal.comment} `, messageLink(refusal.number, `message ${refusal.number}`)]],
    ["Went to", message.is_message && [describeDelivery(message)]],
    ["Stored for", stored?.length && [`${stored.join(", ")}, who ${stored.length > 1 ? "were" : "was"} away then`]],
    // A file's times are shown as they were written.
    ["Time", at && [line ? at : new Date(at).toLocaleTimeString([], CLOCK)]],
    ["Line", line && [String(line), file && ` of ${file}`]],
    ["Channel", channel && [channel]],
  ];
  const terms = facts.flatMap(([name, value]) => (value ? [element("dt", name), keyed(element("dd", ...value), name)] : []));
  const parts = [...findings.map((/** @type {any} */ each) => element("div.finding", ...describeFinding(each))), element("dl", ...terms)];
  return bus ? [...parts, element("details", element("summary", "Bus form"), element("pre", harmless(bus)))] : parts;
}

export class Detail {
  /** The number of the chosen message, or 0. */
  #chosen = 0;
  /** The message that is drawn. @type {any} */
  #drawn = null;
  /** Whether fetching it again is of no use. */
  #isSettled = false;

  /** @param {number} number a message, or 0 for none */
  async choose(number) {
    if (number && number === this.#chosen) return;
    this.#chosen = number;
    this.#isSettled = false;
    if (number) return this.refresh();
    this.#draw(null);
    setText("detail-note", "Choose a message in the diagram.");
  }

  /** Fetches the chosen message again, since its question may have ended. */
  async refresh() {
    const chosen = this.#chosen;
    if (!chosen || this.#isSettled) return;
    const { message, error } = await read(`message/${chosen}`).then(
      (message) => ({ message, error: null }),
      (error) => ({ message: null, error }),
    );
    if (chosen !== this.#chosen) return;
    this.#isSettled = message ? message.text.length > MAX_REFETCHED && !message.missing : hasStatus(error, 404);
    setText("detail-note", error ? explain(error) : "");
    // What is being read stays, even when the server has it no more.
    if (message || chosen !== this.#drawn?.number) this.#draw(message);
  }

  copy() {
    if (!this.#drawn) return;
    setText("copy-words", copyAll() ? "Copied" : "The browser refused");
    setTimeout(() => setText("copy-words", "Copy"), 2000);
  }

  /** @param {any} message */
  #draw(message) {
    if (message?.number !== this.#drawn?.number) {
      if (byId("text").contains(document.activeElement)) byId("chosen").focus();
      byId("text").replaceChildren(message ? drawText(message.text, message.tree) : "");
      byId("chosen").scrollTop = 0;
    }
    this.#drawn = message;
    byId("tools").hidden = !message;
    setText("detail-number", message ? `Message ${message.number}` : "");
    redraw(byId("facts"), message ? describe(message) : []);
  }
}
