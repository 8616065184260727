// Making elements, and changing them without disturbing the reader.

import { byId, drawing, element, withCode } from "../../../waterfalls/assets/dom.js";

export { byId, drawing, element, withCode };

export const icon = (name) => drawing("svg", { "aria-hidden": true }, drawing("use", { href: `#icon-${name}` }));

export const fromTemplate = (id) => byId(id).content.cloneNode(true);

/** Puts a sentence, or an error's, in a status line. */
export function showStatus(line, news = "") {
  const text = news.message ?? news;
  // A screen reader would say it again even if it were the same.
  if (line.textContent !== text) line.textContent = text;
  line.classList.toggle("error", news instanceof Error);
}

/** Like `replaceChildren`, but those already in place are not touched, and so keep their selection and scrolling. */
export function setChildren(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) {
    if (!kept.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

const drawnFrom = new WeakMap();
const CONTROLS = "a, button, input";

/** Makes `parent` hold an element for each item. Those that have not changed stay, and so does the keyboard's place. */
export function drawList(parent, items, keyOf, draw) {
  const focused = document.activeElement;
  const old = new Map([...parent.children].map((child) => [drawnFrom.get(child)?.key, child]));
  const focusedAt = [...parent.children].findIndex((child) => child.contains(focused));
  let toFocus = parent.contains(focused) ? focused : null;
  const children = items.map((item) => {
    const [key, json] = [keyOf(item), JSON.stringify(item)];
    const before = old.get(key);
    if (before && drawnFrom.get(before).json === json) return before;
    const child = draw(item);
    drawnFrom.set(child, { key, json });
    if (before?.contains(focused)) {
      const place = [...before.querySelectorAll(CONTROLS)].indexOf(focused);
      toFocus = child.querySelectorAll(CONTROLS)[place];
    }
    return child;
  });
  setChildren(parent, children);
  if (toFocus && !toFocus.isConnected) {
    // Its item was deleted or muted, so the keyboard goes on from the one that has taken its place.
    const next = children[Math.min(focusedAt, children.length - 1)];
    toFocus = next?.querySelector(CONTROLS) ?? parent.closest("[tabindex]");
  }
  toFocus?.focus({ preventScroll: true });
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
