// @ts-check
// The items of the side panel's lists.

import { agentLink, counted, duration, element, messageLink } from "./common.js";

/** @import { Child } from "./common.js" */

/** Where an item is, as a link to its row if it has one. @param {{number?: ?number, file?: ?string, line?: ?number, column?: number}} item */
function place({ number, file, line, column }) {
  const words = line ? `${file ? `${file}:` : "line "}${line}${column ? `:${column}` : ""}` : number && `message ${number}`;
  return !!words && element("span.place", number ? messageLink(number, words) : words, " ");
}

/** @param {any} finding @returns {Child[]} */
export const describeFinding = ({ is_warning, code, problem, excerpt, help }) => [
  element(is_warning ? "b.warning" : "b.problem", code), ` ${problem}`,
  excerpt && element("pre", excerpt[0], element("mark", excerpt[1] || " "), excerpt[2]),
  help && element("div.faint", help),
];

/** @param {{protocol: string, state: string, conversation?: ?string, agents: {role: string, name: string}[], next: string[]}} run @returns {Child[]} */
export const describeRun = ({ protocol, state, conversation, agents, next }) => [
  element("b", protocol), " in ", element("code.state", state), conversation && element("span.faint", ` ${conversation}`),
  element("div", ...agents.flatMap(({ role, name }) => [element("span.faint", `${role} `), agentLink(name), " "])),
  ...next.map((move) => element("div", element("span.faint", "next "), element("code", move))),
  !next.length && element("div.faint", "nothing may follow"),
];

/** @type {Record<string, (item: any) => Child[]>} */
const describers = {
  findings: describeFinding,
  failed: (question) => [question.words],
  open: ({ asker, label, words, waiting_for, seconds }) => [
    element("b", agentLink(asker)), " ", element("code", label), element("div", words),
    waiting_for && element("div.warning", `waiting for ${waiting_for.join(", ")}, `, seconds === null ? "with no deadline" : `${seconds} s left`),
  ],
  letters: (letter) => [
    element("b.problem", letter.reason), element("span.faint", ` ${letter.from} → ${letter.to ?? "anyone"}`),
    element("div", element("code", letter.words)),
  ],
  runs: describeRun,
  breakers: ({ asker, receiver, seconds }) => [
    element("b", agentLink(receiver)), element("span.faint", ` for ${asker === "*" ? "everyone" : asker}`),
    element("div.problem", seconds ? `questions fail at once for ${seconds} s more` : "the next question is a trial"),
  ],
  slowest: (slow) => [`${slow.responder} took ${duration(slow.milliseconds)} to reply to ${slow.asker}`],
  nodes: (node) => [
    element("b", node.id), element("span.faint", ` ${node.address} · ${counted(node.agents, "agent")} · `),
    element(["here", "up"].includes(node.state) ? "span.fine" : "span.problem", node.state),
  ],
};

/** @param {string} list @param {any} item */
export const drawItem = (list, item) => element("li", place(item), ...describers[list](item));
