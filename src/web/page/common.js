// @ts-check
// Building elements, and asking the server.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * Builds an element. Strings become text nodes, so markup in an agent's text stays text.
 * @param {string} tagAndClasses such as "span.faint"
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function element(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {number} count */
export const figure = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun @returns {string} */
export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} value @param {number} most */
export const clamp = (value, most) => Math.max(0, Math.min(most, value));

/** @param {number} milliseconds */
export const duration = (milliseconds) =>
  milliseconds < 1000 ? `${milliseconds.toFixed(1)} ms` : `${(milliseconds / 1000).toFixed(2)} s`;

/** Sets an element's text. Setting the same again would lose the reader's selection. @param {string} id @param {string} text */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** Has a click on `control` do one of the actions in page.js. @param {HTMLElement} control @param {string} action @param {string | number} value */
export function acting(control, action, value) {
  Object.assign(control.dataset, { action, value });
  return control;
}

/** A link that goes to the message with this number. @param {number} number @param {string} text */
export function messageLink(number, text) {
  const href = `#${new URLSearchParams({ message: String(number), run: server.run })}`;
  return acting(Object.assign(element("a", text), { href }), "jump", number);
}

/** The filter for what an agent sends and gets. @param {string} name */
export const agentFilter = (name) => `(:agent ${/^[\p{L}\p{N}_-]+$/u.test(name) ? name : JSON.stringify(name)})`;

/** A link that shows an agent's traffic. @param {string} name */
export function agentLink(name) {
  const href = `#${new URLSearchParams({ filter: agentFilter(name) })}`;
  return acting(Object.assign(element("a", name), { href, title: `Show what ${name} sends and gets` }), "agent", name);
}

/** The run of the server that the page shows. Message numbers start again in each. */
export const server = { run: "" };

export class HttpError extends Error {
  /** @param {number} status @param {string} text */
  constructor(status, text) {
    super(text.trim());
    this.status = status;
  }
}

/** An answer came from another run than the one that is shown. */
export class Restarted extends Error {}

/** @param {unknown} error @param {number} status @returns {error is HttpError} */
export const hasStatus = (error, status) => error instanceof HttpError && error.status === status;

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  const token = sessionStorage.getItem("token");
  // A header is bytes, so a token goes as its UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  const response = await fetch(`page/${path}`, { ...options, headers: token ? { Authorization: `Bearer ${bytes}` } : {} });
  if (!response.ok) throw new HttpError(response.status, await response.text());
  return response;
}

/** @param {string} path @param {string} [body] @returns {Promise<any>} */
export async function ask(path, body) {
  const method = body === undefined ? "GET" : "POST";
  return (await request(path, { method, body, signal: AbortSignal.timeout(30_000) })).json();
}

/** Asks about the run that is shown, so that two runs are never mixed. @param {string} path */
export async function read(path) {
  const answer = await ask(path);
  if (answer.run !== server.run) throw new Restarted();
  return answer;
}

/** @param {unknown} error @returns {string} */
export function explain(error) {
  if (error instanceof Restarted) return "This is from before the restart.";
  return error instanceof HttpError ? error.message : "kqml does not answer.";
}
