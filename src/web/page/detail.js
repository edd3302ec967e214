// @ts-check
// The panel that shows the chosen message in full.

import { HttpError, agentLink, ask, byId, counted, duration, element, explain, messageLink, setText } from "./common.js";

/** @typedef {Node | string | false | null} Child */

/** @param {{listed: any[], count: number}} list @param {(item: any) => Child[]} describe */
function lines({ listed, count }, describe) {
  const more = count > listed.length ? [element("div.faint", `and ${counted(count - listed.length, "other")}`)] : [];
  return [...listed.map((item) => element("div", ...describe(item))), ...more];
}

/** @param {?number} milliseconds */
const after = (milliseconds) => milliseconds !== null && ` after ${duration(milliseconds)}`;

/** @param {any} message */
function describeDelivery({ to, via, is_stopped, remark }) {
  if (is_stopped) return `nobody: ${via ?? remark}`;
  if (!to) return "the file does not say";
  const more = to.count - to.listed.length;
  return `${to.listed.join(", ") || "nobody"}${more ? ` and ${more} more` : ""}${via ? `: ${via}` : ""}`;
}

/** @param {any} message @returns {HTMLElement[]} */
function describe(message) {
  const { at, line, channel, missing, endings, replies, question, findings } = message;
  /** @type {[string, Child[] | false | null | undefined][]} */
  const facts = [
    ["Status", missing && [element("b.warning", missing)]],
    ["Asked", endings?.count && lines(endings, (each) => [agentLink(each.name), " ", element(`span.${each.tone}`, each.words), after(each.milliseconds)])],
    ["Replies", replies.count && lines(replies, (each) => [messageLink(each.number, `${each.number}`), ` ${each.verb} from ${each.from}`, each.remark && `: ${each.remark}`])],
    ["Replies to", question && [messageLink(question.number, `${question.number}`), after(question.milliseconds), question.meaning && `: ${question.meaning}`]],
    ["Went to", [describeDelivery(message)]],
    // A file's times are shown as they were written.
    ["Time", at && [line ? at : new Date(at).toLocaleTimeString()]],
    ["Line", line && [String(line)]],
    ["Channel", channel && [channel]],
  ];
  const parts = [
    element("pre", message.kqml),
    ...findings.map((/** @type {any} */ each) =>
      element("p.finding", element(each.is_warning ? "b.warning" : "b.problem", each.code), ` ${each.problem}`, each.help && element("span.faint", `; ${each.help}`))),
    element("dl", ...facts.flatMap(([name, value]) => (value ? [element("dt", name), element("dd", ...value)] : []))),
  ];
  if (!message.bus) return parts;
  const bus = element("details", element("summary", "Bus form"), element("pre", message.bus));
  bus.toggleAttribute("open", !!byId("detail").querySelector("details")?.open);
  return [...parts, bus];
}

export class Detail {
  /** @type {?{number: number, run: string}} */
  #chosen = null;
  /** The number and the JSON of what is drawn. */
  #drawn = { number: 0, json: "" };

  /** @param {string} note */
  clear(note) {
    this.#chosen = null;
    this.#draw(0, "", []);
    setText("detail-note", note);
  }

  /** @param {number} number @param {string} run the run of the facilitator that the number belongs to */
  choose(number, run) {
    this.#chosen = { number, run };
    return this.refresh();
  }

  /** Fetches the chosen message again, since its question may have ended. */
  async refresh() {
    const chosen = this.#chosen;
    if (!chosen) return;
    let [message, note, isGone] = [null, "", false];
    try {
      message = await ask(`traffic/${chosen.number}`);
      if ((message.run ?? "") !== chosen.run) throw new HttpError(404, "This message is from before the restart.");
    } catch (error) {
      [message, note] = [null, explain(error)];
      isGone = error instanceof HttpError && error.status === 404;
    }
    if (chosen !== this.#chosen) return;
    if (isGone) this.#chosen = null;
    setText("detail-note", note);
    const json = JSON.stringify(message);
    if (message && json !== this.#drawn.json) this.#draw(chosen.number, json, describe(message));
    else if (!message && chosen.number !== this.#drawn.number) this.#draw(chosen.number, "", []);
  }

  /** @param {number} number @param {string} json @param {HTMLElement[]} parts */
  #draw(number, json, parts) {
    this.#drawn = { number, json };
    setText("detail-number", number ? String(number) : "");
    byId("detail").replaceChildren(...parts);
  }
}
