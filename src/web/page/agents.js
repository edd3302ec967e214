// @ts-check
// The table of agents. The server sorts it, since the page has only a part.

import { acting, agentLink, counted, duration, element, figure } from "./common.js";
import { keyed } from "./redraw.js";

/** @typedef {{sort: string, descending: boolean}} Order */

const COUNTS = ["sent", "received", "asked", "answered", "declined", "failed", "unanswered", "queued", "stored"];
const TROUBLE = ["failed", "unanswered"];

/** @param {string} verb @param {{listed: string[], count: number}} [interests] */
function describeInterests(verb, interests) {
  const { listed = [], count = 0 } = interests ?? {};
  const lines = listed.map((text) => element("div", `${verb} `, element("code", text)));
  return count > listed.length ? [...lines, element("div", `${verb} ${count - listed.length} more`)] : lines;
}

/** What is known of an agent besides its counts. @param {any} agent */
function describe(agent) {
  const facts = [
    agent.skills?.length && `skills: ${agent.skills.join(", ")}`,
    agent.groups?.length && `in ${agent.groups.join(", ")}`,
    agent.stored_while_away && `${counted(agent.stored_while_away, "message")} stored while it was away`,
    typeof agent.max_ms === "number" && `replies in ${duration(agent.median_ms)} (median), ${duration(agent.max_ms)} at most`,
  ].filter(Boolean);
  const interests = [...describeInterests("advertises", agent.adverts), ...describeInterests("subscribes to", agent.subscriptions)];
  const more = interests.length > 2 ? [element("details", element("summary", "adverts and subscriptions"), ...interests)] : interests;
  return facts.length ? [element("div", facts.join(" · ")), ...more] : more;
}

/** @param {any} agent @param {string[]} columns */
function drawAgent(agent, columns) {
  const where = [agent.is_away && " away", agent.has_left && " left", agent.node && ` on ${agent.node}`].filter(Boolean).join("");
  const name = Object.assign(element("th", agentLink(agent.name), element("span.faint", where)), { scope: "row" });
  const cells = columns.map((column) => {
    const count = agent[column];
    return element(!count ? "td.faint" : TROUBLE.includes(column) ? "td.problem" : "td", typeof count === "number" && figure(count));
  });
  const facts = describe(agent);
  const more = facts.length > 0 && element("tr", Object.assign(element("td.more", ...facts), { colSpan: columns.length + 1 }));
  return keyed(element("tbody", element("tr", name, ...cells), more), agent.name);
}

/** @param {any[]} agents @param {Order} order */
export function drawAgents(agents, { sort, descending }) {
  const columns = COUNTS.filter((column) => column === sort || agents.some((agent) => typeof agent[column] === "number"));
  const heads = ["name", ...columns].map((column) => {
    const ariaSort = column !== sort ? null : descending ? "descending" : "ascending";
    return keyed(Object.assign(element("th", acting(element("button", column), "sort", column)), { scope: "col", ariaSort }), column);
  });
  return element("table", element("thead", element("tr", ...heads)), ...agents.map((agent) => drawAgent(agent, columns)));
}
