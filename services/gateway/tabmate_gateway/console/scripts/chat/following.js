// Reading one answer to its end, however long Tabmate is away meanwhile.

import { eventsOf, request } from "../api.js";
import { pause } from "../parts/dom.js";
import { absorb, hasDecided } from "./answer.js";
import { readSession } from "./session.js";
import { turnsOf } from "./transcript.js";

export const isPassing = (error) => !error.status || error.status >= 500;

/** Fills the turn's events, and calls `onChange` after each. */
export async function follow(session, turn, signal, onChange) {
  const progress = { after: 0 };
  while (!signal.aborted) {
    try {
      if (await readEvents(session, turn, progress, signal, onChange)) break;
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
    await pause(1);
  }
  // It was typed, or sent in another tab. Whether it said nothing but yes or no is for the server to say.
  if (hasDecided(turn)) turn.decision ??= (await storedTurn(session, turn).catch(() => null))?.decision;
}

/** Whether the answer has ended. */
async function readEvents(session, turn, progress, signal, onChange) {
  const options = { headers: { "Last-Event-ID": progress.after }, signal };
  let response;
  try {
    response = await request("GET", `sessions/${session}/answers/${turn.id}`, undefined, options);
  } catch (error) {
    if (error.status !== 404) throw error;
    // An answer's events are not kept for long. Its text is, in the history.
    const stored = await storedTurn(session, turn);
    if (!stored) throw Object.assign(error, { message: "This question got no answer." });
    Object.assign(turn, stored);
    return true;
  }
  for await (const event of eventsOf(response)) {
    if (!progress.after) turn.events = []; // what was kept from before a reload is read again
    progress.after = event.number ?? progress.after;
    absorb(turn.events, event);
    onChange();
    if (event.type !== "end") continue;
    // An end with no number is the gateway's own failure, and the worker may yet finish.
    turn.settled = Boolean(event.number);
    return true;
  }
  return false;
}

async function storedTurn(session, turn) {
  return turnsOf(await readSession(session)).find(({ id }) => id === turn.id);
}
