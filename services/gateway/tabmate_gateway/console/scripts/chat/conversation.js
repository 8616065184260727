// The conversation. Each question is resumable, so a reload or a lost connection picks its answer up again.

import { GATEWAY, withQuery } from "../api.js";
import { byId, element, showStatus } from "../parts/dom.js";
import { showBudget, showModel } from "../shell/header.js";
import { go, selection } from "../shell/router.js";
import { hasDecided } from "./answer.js";
import { giveBack, takeBack } from "./draft.js";
import { follow, isPassing } from "./following.js";
import { keepFor } from "./kept.js";
import { drawLog, drawSoon, markUnread, scrollToEnd, startLog } from "./log.js";
import { newSession, post, postOnce, readSession, session } from "./session.js";
import { findingsIn, hasShown, isTurn, keepTranscript, loadTranscript, merge, notice } from "./transcript.js";

const LINK_TO_A_VIEW = /\/((?:waterfalls|passages|problems|requests)(?:\/[\w-]+)?)(?:#span-(\d+))?$/;
const LOST = "This question did not reach Tabmate.";
const SLOW_SECONDS = 10;
const hint = byId("hint");
const replies = new WeakMap(); // made once, so that a finding which arrives leaves them the keyboard
let welcome;
let entries;
let leaving = new AbortController();
let submitted = Promise.resolve();

export function startConversation(welcomeMessage, user) {
  keepFor(user);
  welcome = notice(welcomeMessage);
  session.onOpen = open;
  startLog();
  byId("stop").onclick = stop;
  byId("log").onclick = openLinkInPlace;
  byId("new-chat").onclick = async () => {
    if (isRunning()) await stop();
    await newSession().catch((error) => showStatus(hint, error));
    byId("question").focus();
  };
}

export const isRunning = () => entries.some(({ running }) => running);

function open(stored, note) {
  leaving.abort();
  leaving = new AbortController();
  // An address that names the last chat would bring it back on a reload.
  if (entries && location.hash.startsWith("#/chats/") && !location.hash.endsWith(stored.id)) go("/chats");
  entries = loadTranscript(stored.id);
  merge(entries, stored);
  if (note) entries.push(notice(note));
  for (const turn of entries.filter((entry) => isTurn(entry) && !entry.settled)) {
    // One that was being sent is sent again, unless that would stop a later answer.
    if (turn.id || (turn.running && turn === entries.findLast(isTurn))) answer(turn);
    else if (turn.running) Object.assign(turn, { running: false, events: [{ type: "error", message: LOST }] });
  }
  changed();
  scrollToEnd();
}

/** Something that is no answer, such as what a dropped file holds. */
export function say(...events) {
  entries.push({ events });
  markUnread();
  changed();
}

/** Those that this chat has not shown, of a message that the server sent `to` a session. */
export function sayFindings({ text, to }) {
  const unheard = findingsIn(text, to).filter((finding) => !hasShown(entries, finding));
  if (!unheard.length) return;
  entries.push(...unheard);
  markUnread();
  changed();
}

/** The answer that a message typed now replies to. Named with it, a yes approves nothing that this tab has not shown. */
const lastAnswer = () => entries.findLast((entry) => isTurn(entry) && entry.id && !hasFailed(entry))?.id ?? "";

/** `about` has the `trace` or the `problem` that the question means, and the `approval` that it replies to. */
export function ask(question, about = { ...selection(), approval: lastAnswer() }, decision = null) {
  showStatus(hint);
  // If no reply came the last time, it may have arrived all the same. Under the same key it is asked only once.
  const last = entries.findLast(isTurn);
  const isRepeat = last && !(last.id || last.running || last.settled) && last.question === question;
  const turn = isRepeat ? last : { question, about, decision, key: newKey(), events: [] };
  if (!isRepeat) entries.push(turn);
  answer(turn);
  changed();
  scrollToEnd();
}

// Over plain HTTP a page has no `randomUUID`.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Gives the id of its answer. One at a time: the server stops an answer for the next, so they must arrive in order. */
function sendInOrder(turn, id) {
  const sending = submitted.then(() => send(turn, id));
  submitted = sending.catch(() => {});
  return sending;
}

async function send(turn, id) {
  const { question, about, key } = turn;
  try {
    const response = await postOnce("questions", { question, ...about }, id, { "Idempotency-Key": key });
    response.body.cancel(); // it is written for the extension; the typed events say more
    return response.headers.get("X-Answer-Id");
  } catch (error) {
    turn.settled = !isPassing(error);
    if (error.status === 404 && id !== session.id) ask(question, about);
    throw error;
  }
}

/** Draws the turn after each event, and says so when none has come for long. */
function watch(turn) {
  let timer;
  const restart = () => {
    turn.isSlow = false;
    clearTimeout(timer);
    timer = setTimeout(() => drawSoon(Object.assign(turn, { isSlow: true })), SLOW_SECONDS * 1000);
  };
  restart();
  return {
    onEvent() {
      restart();
      drawSoon(turn);
    },
    end: () => clearTimeout(timer),
  };
}

/** Sends the turn's question if need be, and reads its answer to the end. */
async function answer(turn) {
  const [{ signal }, { id }] = [leaving, session];
  const { onEvent, end } = watch(turn);
  turn.running = true;
  turn.events = turn.events.filter(({ type, reason }) => type !== "error" && reason !== "failed");
  replies.delete(turn);
  try {
    turn.id ??= await sendInOrder(turn, id);
    if (signal.aborted) return;
    keepTranscript(id, entries);
    await follow(id, turn, signal, onEvent);
  } catch (error) {
    turn.events.push({ type: "error", message: error.message });
  } finally {
    end();
  }
  const caughtUp = isOutdated(turn) && (await readSession(id).catch(() => null));
  if (signal.aborted) return;
  if (caughtUp) merge(entries, caughtUp);
  turn.running = false;
  if (turn.id && hasFailed(turn)) showModel();
  if (hasFailed(turn) && !isOutdated(turn) && !turn.decision) giveBack(turn.question);
  changed();
  showBudget();
}

export async function stop() {
  byId("question").focus();
  await submitted;
  await post("stop").catch((error) => showStatus(hint, error));
}

function changed() {
  keepTranscript(session.id, entries);
  const last = entries.findLast(isTurn);
  const hasEnded = last && !last.running;
  if (hasEnded && !replies.has(last)) replies.set(last, repliesTo(last));
  drawLog([welcome, ...entries], hasEnded && replies.get(last));
  byId("stop").hidden = !isRunning();
}

const hasFailed = ({ events }) => events.some(({ type, reason }) => type === "error" || reason === "failed");

/** Whether it was a yes to a request that no longer waits, as after a reply in another tab. */
const isOutdated = ({ events }) => events.some(({ type, status }) => type === "error" && status === 409);

/** Buttons for a turn that has failed, or that waits for the user's approval. */
function repliesTo(turn) {
  const reply = (name, label, question, about, decision) => {
    const onclick = () => {
      takeBack(question);
      ask(question, about, decision);
      byId("question").focus();
    };
    return element(name, { onclick }, label);
  };
  if (isOutdated(turn)) return null;
  if (hasFailed(turn)) {
    if (turn.decision && (turn.at || hasDecided(turn))) return null; // it cannot be taken twice
    return element("div.replies", {}, reply("button", "Retry", turn.question, turn.about, turn.decision));
  }
  if (!turn.events.some(({ type, state }) => type === "approval" && state === "asked")) return null;
  const about = { ...turn.about, approval: turn.id };
  const approve = reply("button.primary", "Approve", "yes", about, "approved");
  return element("div.replies", {}, approve, reply("button", "Decline", "no", about, "declined"));
}

/** A waterfall, a source or a problem opens beside the chat. */
function openLinkInPlace(event) {
  const href = event.target.closest("a")?.href ?? "";
  if (!href.startsWith(`${GATEWAY}/`) && !/\/waterfalls\//.test(href)) return;
  const [, view, span] = href.match(LINK_TO_A_VIEW) ?? [];
  if (!view || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(withQuery(`/${view}`, { span }));
}
