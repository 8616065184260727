// What a chat has shown. The server keeps each turn's text, and the findings that it sent. The tab adds what it
// lacks: charts, plans and approvals.
//
// An entry is a notice, `{events}`, or a turn, `{question, about, id, events, running}`, where `id` is its answer's.
// A turn is `settled` once the server has said how it ended.

const KEPT_ENTRIES = 200;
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

/** A poll gives a notice no id, and may give several as one text. */
function isSame(ours, theirs) {
  if (isTurn(theirs)) return ours.id === theirs.id;
  return !isTurn(ours) && ours.events.at(-1).text?.includes(theirs.events[0].text);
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
  const notices = (stored.notices ?? []).map(({ content, created_at: at }) => ({ ...notice(content), at }));
  const newestFirst = [...turns, ...notices].sort((one, other) => Date.parse(other.at) - Date.parse(one.at));
  for (const theirs of newestFirst) {
    const known = entries.findLastIndex((ours) => isSame(ours, theirs));
    if (known < 0) entries.splice(place, 0, theirs);
    else place = known;
  }
  // Its question is in the history only once it has ended.
  if (isNew(stored.running_answer)) entries.push({ id: stored.running_answer, question: "", events: [] });
}
