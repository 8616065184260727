// The transcript on the page.

import { byId, element } from "../parts/dom.js";
import { drawAnswer } from "./answer.js";

const log = byId("log");
const drawn = new WeakMap();

/** Shows these entries, and under the last turn the `buttons` that reply to it. */
export function drawLog(entries, buttons) {
  keepingUp(() => {
    const parts = entries.flatMap(partsOf);
    const lastTurn = entries.findLast(({ question }) => question !== undefined);
    if (buttons) parts.splice(parts.indexOf(drawn.get(lastTurn).answer) + 1, 0, buttons);
    const kept = new Set(parts);
    for (const child of [...log.children]) if (!kept.has(child)) child.remove();
    parts.forEach((part, at) => log.children[at] === part || log.insertBefore(part, log.children[at]));
  });
}

/** Draws what has come of one answer, at most once a frame. */
export function drawSoon(entry) {
  const parts = drawn.get(entry);
  cancelAnimationFrame(parts.frame);
  parts.frame = requestAnimationFrame(() => keepingUp(() => drawAnswer(parts.answer, entry)));
}

export function scrollToEnd() {
  log.scrollTop = log.scrollHeight;
}

function partsOf(entry) {
  if (!drawn.has(entry)) drawn.set(entry, { answer: element("div.answer") });
  const parts = drawn.get(entry);
  if (entry.question) parts.question ??= element("div.question", {}, entry.question);
  drawAnswer(parts.answer, entry);
  return [parts.question, parts.answer].filter(Boolean);
}

/** Follows new text, unless the reader has scrolled back. */
function keepingUp(change) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  change();
  if (isAtEnd) scrollToEnd();
}
