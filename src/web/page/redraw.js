// @ts-check
// Brings elements up to date in place, so that the reader keeps the focus and the selection.

/** Names an item of a list, so that it stays the same element when others come and go. @param {HTMLElement} item @param {unknown} key */
export function keyed(item, key) {
  item.dataset.key = String(key);
  return item;
}

/** @param {Node} node */
const kind = (node) => `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;

/** Makes `old` look like `wanted`, which is of its kind. @param {Node} old @param {Node} wanted */
function patch(old, wanted) {
  if (!(old instanceof Element && wanted instanceof Element)) {
    if (old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
    return;
  }
  // Whether a <details> is open is the reader's choice.
  for (const name of old.getAttributeNames()) if (name !== "open" && !wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, [...wanted.childNodes]);
}

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, kind);
  const children = wanted.map((node) => {
    const old = spare.get(kind(node))?.shift();
    if (old) patch(old, node);
    return old ?? node;
  });
  setChildren(parent, children);
}

/** Like `replaceChildren`, but a child that stays in its place is not touched. @param {Element} parent @param {Node[]} children */
export function setChildren(parent, children) {
  for (const node of [...parent.childNodes]) if (!children.includes(node)) node.remove();
  for (const [at, node] of children.entries()) {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  }
}

/** Makes `parent`'s children look like `wanted`. If the focused one goes, the panel around it gets the focus. @param {HTMLElement} parent @param {Node[]} wanted */
export function redraw(parent, wanted) {
  const focused = document.activeElement;
  patchChildren(parent, wanted);
  if (focused === document.activeElement) return;
  const heir = focused?.isConnected ? focused : parent.closest("[tabindex]");
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}
