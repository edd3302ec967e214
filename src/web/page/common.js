// @ts-check
// Building elements, and asking the facilitator.

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * Builds an element. Strings become text nodes, so markup in an agent's text stays text.
 * @param {string} tagAndClasses such as "span.faint"
 * @param {...(Node | string | false | null | undefined)} children
 * @returns {HTMLElement}
 */
export function element(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {number} count @param {string} noun @returns {string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export const duration = (milliseconds) =>
  milliseconds < 1000 ? `${milliseconds.toFixed(1)} ms` : `${(milliseconds / 1000).toFixed(2)} s`;

/** Sets an element's text. Setting the same again would lose the reader's selection. @param {string} id @param {string} text */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** A link that chooses the message with this number. @param {number} number @param {string} text */
export function messageLink(number, text) {
  const link = Object.assign(element("a", text), { href: `#${number}` });
  link.dataset.message = String(number);
  return link;
}

/** A link that shows an agent's traffic. @param {string} name */
export function agentLink(name) {
  const link = Object.assign(element("a", name), { href: "#", title: `Show what ${name} sends and gets` });
  link.dataset.agent = name;
  return link;
}

export class HttpError extends Error {
  /** @param {number} status @param {string} text */
  constructor(status, text) {
    super(text.trim());
    this.status = status;
  }
}

/** @param {string} path @param {string} [body] @returns {Promise<any>} */
export async function ask(path, body) {
  const token = sessionStorage.getItem("token");
  // A header is bytes, so a token goes as its UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  const response = await fetch(`page/${path}`, {
    method: body === undefined ? "GET" : "POST",
    headers: token ? { Authorization: `Bearer ${bytes}` } : {},
    signal: AbortSignal.timeout(10_000),
    body,
  });
  if (!response.ok) throw new HttpError(response.status, await response.text());
  return response.json();
}

/** @param {unknown} error @returns {string} */
export const explain = (error) => (error instanceof HttpError ? error.message : "kqml does not answer.");
