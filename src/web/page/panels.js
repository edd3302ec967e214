// @ts-check
// The chosen message, and the lists beside the diagram.

import { ask, byId, counted, element, explain } from "./common.js";

/** @param {number} milliseconds */
const duration = (milliseconds) =>
  milliseconds < 1000 ? `${milliseconds.toFixed(1)} ms` : `${(milliseconds / 1000).toFixed(2)} s`;

let chosen = 0;

/** @param {number} number */
export async function showMessage(number) {
  chosen = number;
  const parts = await ask(`traffic/${number}`).then(describeMessage, (error) => [element("p.problem", explain(error))]);
  if (chosen === number) byId("detail").replaceChildren(...parts);
}

/** @param {any} message @returns {HTMLElement[]} */
function describeMessage(message) {
  const more = message.receivers - message.to.length;
  const times = message.timings.map((/** @type {any} */ each) => `${each.by} after ${duration(each.milliseconds)}`);
  const facts = [
    ["Time", new Date(message.at).toLocaleTimeString()],
    ["Channel", message.channel],
    ["Went to", `${message.to.join(", ") || "nobody"}${more ? ` and ${more} more` : ""}: ${message.via}`],
    ["Answered", times.length ? `by ${times.join(", ")}` : message.is_question && "not so far"],
  ].filter(([, value]) => value);
  const bus = element("details", element("summary", "Bus form"), element("pre", message.bus));
  bus.toggleAttribute("open", !!byId("detail").querySelector("details")?.open);
  return [
    element("pre", message.kqml),
    element("dl", ...facts.flatMap(([name, value]) => [element("dt", name), element("dd", value)])),
    bus,
  ];
}

/** @param {string} verb @param {{listed: string[], count: number}} interests */
function describeInterests(verb, { listed, count }) {
  const lines = listed.map((text) => element("div", element("span.faint", `${verb} `), element("code", text)));
  return [...lines, count > listed.length && element("div.faint", `${verb} ${count - listed.length} more`)];
}

/** @type {Record<string, (item: any) => (Node | string | false)[]>} */
const describers = {
  nodes: (node) => [
    element("b", node.id), element("span.faint", ` ${node.address} · ${counted(node.agents, "agent")} · `),
    element(["here", "up"].includes(node.state) ? "span.fine" : "span.problem", node.state),
  ],
  agents(agent) {
    const facts = [
      agent.is_away && "away",
      agent.node && `on ${agent.node}`,
      `${agent.queued} queued`,
      agent.stored !== null && `${agent.stored} stored`,
      agent.skills.length && `skills: ${agent.skills.join(", ")}`,
      agent.groups.length && `in ${agent.groups.join(", ")}`,
    ];
    return [
      element("b", agent.name),
      element("span.faint", ` ${facts.filter(Boolean).join(" · ")}`),
      ...agent.breakers.map((/** @type {any} */ each) => element("div.problem", `breaker open for ${each.asker}, ${each.seconds} s left`)),
      ...describeInterests("advertises", agent.adverts),
      ...describeInterests("subscribes to", agent.subscriptions),
    ];
  },
  questions: (question) => [
    element("b", question.asker), " ", element("code", question.label),
    element("div.warning", `waiting for ${question.waiting_for.join(", ")}, `, question.seconds === null ? "with no deadline" : `${question.seconds} s left`),
  ],
  letters: (letter) => [
    element("b.problem", letter.reason), element("span.faint", ` ${letter.from} → ${letter.to ?? "anyone"}`),
    element("div", element("code", letter.words)),
  ],
};

/** The JSON from which each list was last drawn. @type {Record<string, string>} */
const shown = {};

/** @param {Record<string, {listed: any[], count: number}>} state */
export function showState(state) {
  byId("space").hidden = !state.nodes.count;
  for (const [kind, describe] of Object.entries(describers)) {
    const { listed, count } = state[kind];
    // Drawing the same again would lose the reader's selection.
    const json = JSON.stringify(state[kind]);
    if (shown[kind] === json) continue;
    shown[kind] = json;
    const items = listed.map((item) => element("li", ...describe(item)));
    if (count > listed.length) items.push(element("li.faint", `and ${counted(count - listed.length, "other")}`));
    byId(kind).replaceChildren(...items);
    byId(`${kind}-count`).textContent = count ? `(${count.toLocaleString("en")})` : "";
  }
}
