// What a chat has shown. The server keeps each turn's text, and the findings that it sent. The tab adds what it
// lacks: charts, plans and approvals.
//
// An entry is a notice, `{events}`, or a turn, `{question, about, key, decision, id, events, running}`. With its
// `key` the question can be sent again, and is asked only once. `id` is its answer's.
// A turn is `settled` once the server has said how it ended. A finding is a notice with `to`, the session that the
// server sent it to. What was read from the server's history has its time, `at`.

import { discard, keep, kept } from "./kept.js";

const KEPT_ENTRIES = 200;
const AFTER_A_LINK = /(?<=→\]\(\S+\))\n\n/;
const FIGURES_AND_LINKS = /[\d.,]+ ?(%|[mµ]?s\b|times\b)|\]\(\S+\)/g;
const keyOf = (session) => `transcript:${session}`;

export function loadTranscript(session) {
  return kept(keyOf(session)) ?? [];
}

export function keepTranscript(session, entries) {
  for (let count = KEPT_ENTRIES; count; count >>= 1) {
    try {
      return keep(keyOf(session), entries.slice(-count));
    } catch {
      // The tab's storage is full: keep fewer.
    }
  }
}

export const forgetTranscript = (session) => discard(keyOf(session));

export const isTurn = (entry) => "question" in entry;

export const notice = (text) => ({ events: [{ type: "text", text }] });

const textOf = (entry) => entry.events.at(-1)?.text ?? "";

/** A notice for each request that a message tells of. Each ends in its link. */
export const findingsIn = (message, to) => message.split(AFTER_A_LINK).map((text) => ({ ...notice(text), to }));

/** The history also holds what no poll has taken yet, so after a reload a poll may bring it again. */
export function hasShown(entries, finding) {
  return entries.some((ours) => isRetold(ours, finding) || (ours.at && textOf(ours) === textOf(finding)));
}

/** The server tells each session of a problem once, so two tabs may each be told of it, with different figures. */
function isRetold(ours, theirs) {
  const hasHeadline = textOf(theirs).startsWith("**");
  if (!ours.to || ours.to === theirs.to || !hasHeadline) return false;
  const gist = (entry) => textOf(entry).replace(FIGURES_AND_LINKS, "");
  return gist(ours) === gist(theirs);
}

/** A poll gives a finding no id, and a dropped file's findings stand together under its name. */
function isSame(ours, theirs) {
  if (isTurn(theirs)) return ours.id === theirs.id;
  return !isTurn(ours) && (textOf(ours).includes(textOf(theirs)) || isRetold(ours, theirs));
}

/** The turns in the server's view of a session. */
export function turnsOf({ messages, unanswered }) {
  const all = unanswered ? [...messages, unanswered] : messages;
  return [...Map.groupBy(all, ({ id, created_at: at }) => id || at)].map(([id, [asked, answered]]) => {
    const { content: question, reason, error, decision } = asked;
    const events = [
      answered && { type: "text", text: answered.content },
      reason === "failed" && { type: "error", message: error || "This answer failed before its end." },
      { type: "end", reason },
    ];
    return { id, question, decision, events: events.filter(Boolean), settled: true, at: asked.created_at };
  });
}

/** Adds to `entries` what only the server knows: earlier turns and findings, and an answer under way. */
export function merge(entries, stored) {
  const turns = turnsOf(stored);
  const running = { id: stored.running_answer, question: stored.running_question, events: [] };
  const isNew = (id) => id && !entries.some((entry) => entry.id === id);

  // The reply that names a question's answer may have been lost.
  for (const entry of entries.filter((one) => isTurn(one) && !one.id && !one.settled)) {
    const lastKnown = turns.findLastIndex(({ id }) => !isNew(id));
    const unknown = [...turns.slice(lastKnown + 1), running].filter(({ id }) => isNew(id));
    entry.id = unknown.find(({ question }) => question === entry.question)?.id;
  }

  let place = entries.length;
  const findings = (stored.notices ?? []).flatMap(({ content, created_at: at }) =>
    findingsIn(content, stored.id).map((finding) => ({ ...finding, at })),
  );
  const oldestFirst = [...turns, ...findings].sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  for (const theirs of oldestFirst.reverse()) {
    const known = entries.findLastIndex((ours) => isSame(ours, theirs));
    if (known < 0) entries.splice(place, 0, theirs);
    else place = known;
  }
  if (isNew(running.id)) entries.push(running);
}
