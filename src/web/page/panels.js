// @ts-check
// The lists beside the diagram. A facilitator has some of them, and a file has the others.

import { agentLink, byId, counted, duration, element, messageLink, setText } from "./common.js";

/** The lists that the heading counts, and what it calls their items. */
const TROUBLE = { questions: "open question", breakers: "open breaker", letters: "dead letter", findings: "finding" };
/** The lists that are shown even when they are empty. */
const ALWAYS_SHOWN = ["questions", "letters", "agents", "findings"];

/** @param {string} verb @param {{listed: string[], count: number}} interests */
function describeInterests(verb, { listed, count }) {
  const lines = listed.map((text) => element("div", element("span.faint", `${verb} `), element("code", text)));
  return [...lines, count > listed.length && element("div.faint", `${verb} ${count - listed.length} more`)];
}

/** @param {{number: ?number, line: number}} item */
const place = ({ number, line }) => (number ? messageLink(number, `line ${line}`) : element("span.faint", `line ${line}`));

/** @param {unknown[]} facts */
const faintFacts = (facts) => element("span.faint", ` ${facts.filter(Boolean).join(" · ")}`);

/** @type {Record<string, (item: any) => (Node | string | false)[]>} */
const describers = {
  questions: (question) => [
    element("b", agentLink(question.asker)), " ", element("code", question.label),
    element("div.warning", `waiting for ${question.waiting_for.join(", ")}, `, question.seconds === null ? "with no deadline" : `${question.seconds} s left`),
  ],
  runs: (run) => [
    element("b", run.protocol), " in ", element("code", run.state), faintFacts([run.conversation]),
    element("div", ...run.agents.flatMap(({ role, name }) => [element("span.faint", `${role} `), agentLink(name), " "])),
    ...run.next.map((move) => element("div", element("span.faint", "next "), element("code", move))),
  ],
  breakers: ({ asker, receiver, seconds }) => [
    element("b", agentLink(receiver)), element("span.faint", ` for ${asker === "*" ? "everyone" : asker}`),
    element("div.problem", seconds ? `questions fail at once for ${seconds} s more` : "the next question is a trial"),
  ],
  letters: (letter) => [
    element("b.problem", letter.reason), element("span.faint", ` ${letter.from} → ${letter.to ?? "anyone"}`),
    element("div", element("code", letter.words)),
  ],
  nodes: (node) => [
    element("b", node.id), element("span.faint", ` ${node.address} · ${counted(node.agents, "agent")} · `),
    element(["here", "up"].includes(node.state) ? "span.fine" : "span.problem", node.state),
  ],
  agents: (agent) => [
    element("b", agentLink(agent.name)),
    faintFacts([
      agent.is_away && "away",
      agent.node && `on ${agent.node}`,
      `${agent.queued} queued`,
      agent.stored !== null && `${agent.stored} stored`,
      agent.skills.length && `skills: ${agent.skills.join(", ")}`,
      agent.groups.length && `in ${agent.groups.join(", ")}`,
    ]),
    ...describeInterests("advertises", agent.adverts),
    ...describeInterests("subscribes to", agent.subscriptions),
  ],
  findings: (finding) => [place(finding), " ", element(finding.is_warning ? "b.warning" : "b.problem", finding.code), element("div", finding.problem)],
  unanswered: (question) => [place(question), ` ${question.words}`],
  failed: (question) => [place(question), ` ${question.words}`],
  slowest: (slow) => [place(slow), ` ${slow.responder} took ${duration(slow.milliseconds)} to reply to ${slow.asker}`],
  report: (agent) => [
    element("b", agentLink(agent.name)),
    faintFacts([
      ...["sent", "received", "answered", "declined", "failed", "unanswered"].map((kind) => agent[kind] && `${agent[kind].toLocaleString("en")} ${kind}`),
      agent.max_ms !== null && `median ${duration(agent.median_ms)}, longest ${duration(agent.max_ms)}`,
    ]),
  ],
};

/** The JSON from which each list was last drawn. @type {Record<string, string>} */
const shown = {};

/** @param {Record<string, {listed: any[], count: number}>} state */
export function showState(state) {
  const trouble = Object.entries(TROUBLE).filter(([kind]) => state[kind]?.count);
  setText("trouble", trouble.map(([kind, noun]) => counted(state[kind].count, noun)).join(" · "));
  for (const [kind, describe] of Object.entries(describers)) {
    // Drawing the same again would lose the reader's selection.
    const json = JSON.stringify(state[kind]);
    if (shown[kind] === json) continue;
    shown[kind] = json;
    const { listed, count } = state[kind];
    const items = listed.map((item) => element("li", ...describe(item)));
    if (count > listed.length) items.push(element("li.faint", `and ${counted(count - listed.length, "other")}`));
    byId(kind).replaceChildren(...items);
    byId(kind).parentElement.hidden = !count && !ALWAYS_SHOWN.includes(kind);
    byId(`${kind}-count`).textContent = count ? `(${count.toLocaleString("en")})` : "";
  }
}
