// What a chat has shown. The server keeps each turn's text, and the findings that it sent. The tab adds what it
// lacks: charts, plans and approvals.
//
// An entry is a notice, `{events}`, or a turn, `{question, about, id, events, running}`, where `id` is its answer's.
// A turn is `settled` once the server has said how it ended. A finding is a notice with `to`, the session that the
// server sent it to. What was read from the server's history has its time, `at`.

const KEPT_ENTRIES = 200;
const AFTER_A_LINK = /(?<=→\]\(\S+\))\n\n/;
const FIGURES_AND_LINKS = /[\d.,]+ ?(%|[mµ]?s\b|times\b)|\]\(\S+\)/g;
const keyOf = (session) => `tabmate.v1.transcript:${session}`;

export function loadTranscript(session) {
  return JSON.parse(sessionStorage.getItem(keyOf(session))) ?? [];
}

export function keepTranscript(session, entries) {
  for (let count = KEPT_ENTRIES; count; count >>= 1) {
    try {
      return sessionStorage.setItem(keyOf(session), JSON.stringify(entries.slice(-count)));
    } catch {
      // The tab's storage is full: keep fewer.
    }
  }
}

export const forgetTranscript = (session) => sessionStorage.removeItem(keyOf(session));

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
export function turnsOf({ messages }) {
  return [...Map.groupBy(messages, ({ id, created_at: at }) => id || at)].map(([id, [asked, answered]]) => {
    const ending = { type: "end", reason: asked.reason };
    const events = answered ? [{ type: "text", text: answered.content }, ending] : [ending];
    return { id, question: asked.content, events, settled: true, at: asked.created_at };
  });
}

/** Adds to `entries` what only the server knows: earlier turns and findings, and an answer under way. */
export function merge(entries, stored) {
  const turns = turnsOf(stored);
  const isNew = (id) => id && !entries.some((entry) => entry.id === id);

  // A reload can come between sending a question and learning its answer's id.
  for (const entry of entries.filter((one) => isTurn(one) && !one.id && !one.settled)) {
    const lastKnown = turns.findLastIndex(({ id }) => !isNew(id));
    const finished = turns.slice(lastKnown + 1).find(({ question }) => question.trim() === entry.question.trim());
    if (finished) entry.id = finished.id;
    else if (isNew(stored.running_answer)) entry.id = stored.running_answer;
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
  // Its question is in the history only once it has ended.
  if (isNew(stored.running_answer)) entries.push({ id: stored.running_answer, question: "", events: [] });
}
