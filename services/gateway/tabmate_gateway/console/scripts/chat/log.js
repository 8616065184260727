// The transcript on the page.

import { byId, element, setChildren } from "../parts/dom.js";
import { drawAnswer } from "./answer.js";
import { isTurn } from "./transcript.js";

const log = byId("log");
const DECISIONS = { approved: "You approved", declined: "You declined" };
const drawn = new WeakMap();
/** The log follows new text, unless the reader has scrolled back. */
let isFollowing = true;

export function startLog() {
  let lastTop = 0;
  log.onscroll = () => {
    if (log.scrollHeight - log.scrollTop - log.clientHeight < 40) isFollowing = true;
    else if (log.scrollTop < lastTop) isFollowing = false;
    lastTop = log.scrollTop;
  };
  // It has come into sight, or a banner or a long question has made it shorter.
  new ResizeObserver(() => {
    if (log.checkVisibility()) document.body.classList.remove("unread");
    keepUp();
  }).observe(log);
}

export function markUnread() {
  document.body.classList.toggle("unread", !log.checkVisibility());
}

/** Shows these entries, and under the last turn the `buttons` that reply to it. */
export function drawLog(entries, buttons) {
  const parts = entries.flatMap(partsOf);
  if (buttons) {
    const { answer } = drawn.get(entries.findLast(isTurn));
    parts.splice(parts.indexOf(answer) + 1, 0, buttons);
  }
  setChildren(log, parts);
  keepUp();
}

/** Draws what has come of one answer, at most once a frame. */
export function drawSoon(entry) {
  const parts = drawn.get(entry);
  cancelAnimationFrame(parts.frame);
  parts.frame = requestAnimationFrame(() => {
    drawAnswer(parts.answer, entry);
    keepUp();
  });
}

export function scrollToEnd() {
  isFollowing = true;
  keepUp();
}

function partsOf(entry) {
  if (!drawn.has(entry)) drawn.set(entry, { answer: element("div.answer") });
  const parts = drawn.get(entry);
  if (entry.question) parts.question ??= element("div.question", {}, entry.question);
  if (entry.decision) parts.decision ??= element("p.decision", {}, DECISIONS[entry.decision]);
  drawAnswer(parts.answer, entry);
  return [entry.decision ? parts.decision : parts.question, parts.answer].filter(Boolean);
}

function keepUp() {
  if (isFollowing) log.scrollTop = log.scrollHeight;
}
