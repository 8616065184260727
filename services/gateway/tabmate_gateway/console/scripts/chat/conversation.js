// The conversation. Each question is resumable, so a reload or a lost connection picks its answer up again.

import { GATEWAY, withQuery } from "../api.js";
import { byId, element, pause, showStatus } from "../parts/dom.js";
import { showBudget, showModel } from "../shell/header.js";
import { go, selection } from "../shell/router.js";
import { giveBack, takeBack } from "./draft.js";
import { follow } from "./following.js";
import { drawLog, drawSoon, markUnread, scrollToEnd, startLog } from "./log.js";
import { newSession, post, postOnce, readSession, session } from "./session.js";
import { findingsIn, hasShown, isTurn, keepTranscript, loadTranscript, merge, notice } from "./transcript.js";

const LINK_TO_A_VIEW = /\/((?:waterfalls|passages|problems|requests)(?:\/[\w-]+)?)(?:#span-(\d+))?$/;
const hint = byId("hint");
const replies = new WeakMap(); // made once, so that a finding which arrives leaves them the keyboard
let welcome;
let entries;
let leaving = new AbortController();
let submitted = Promise.resolve();

export function startConversation(welcomeMessage) {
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
  for (const turn of entries.filter((entry) => isTurn(entry) && !entry.settled)) answer(turn, () => findAgain(turn));
  changed();
  scrollToEnd();
}

/** The id of an answer from before a reload, whose question may still be on its way to the server. */
async function findAgain(turn) {
  if (turn.id) return turn.id;
  const { signal } = leaving;
  await pause(1.5);
  const stored = await readSession();
  if (!signal.aborted) merge(entries, stored);
  if (turn.id) return turn.id;
  turn.settled = true;
  throw new Error("This question did not reach Tabmate.");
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
export function ask(question, about = { ...selection(), approval: lastAnswer() }) {
  showStatus(hint);
  const turn = { question, about, events: [] };
  const { id } = session;
  entries.push(turn);
  // One at a time: the server stops an answer for the next question, so they must arrive in order.
  const sending = submitted.then(() => send(turn, id));
  submitted = sending.catch(() => {});
  answer(turn, () => sending);
  changed();
  scrollToEnd();
}

async function send(turn, id) {
  const { question, about } = turn;
  try {
    const response = await postOnce("questions", { question, ...about, resumable: true }, id);
    response.body.cancel(); // it is written for the extension; the typed events say more
    return response.headers.get("X-Answer-Id");
  } catch (error) {
    turn.settled = Boolean(error.status); // with no reply, it may have arrived all the same
    if (error.status === 404 && id !== session.id) ask(question, about);
    throw error;
  }
}

async function answer(turn, findId) {
  const [{ signal }, { id }] = [leaving, session];
  turn.running = true;
  turn.events = turn.events.filter(({ type }) => type !== "error");
  try {
    turn.id = await findId();
    if (signal.aborted) return;
    changed();
    await follow(id, turn, signal, () => drawSoon(turn));
  } catch (error) {
    turn.events.push({ type: "error", message: error.message });
  }
  const caughtUp = isOutdated(turn) && (await readSession(id).catch(() => null));
  if (signal.aborted) return;
  if (caughtUp) merge(entries, caughtUp);
  turn.running = false;
  if (turn.id && hasFailed(turn)) showModel();
  if (hasFailed(turn) && !isOutdated(turn)) giveBack(turn.question);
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
  const reply = (name, label, question, about) => {
    const onclick = () => {
      takeBack(question);
      ask(question, about);
      byId("question").focus();
    };
    return element(name, { onclick }, label);
  };
  if (isOutdated(turn)) return null;
  if (hasFailed(turn) && turn.question) {
    return element("div.replies", {}, reply("button", "Retry", turn.question, turn.about));
  }
  if (!turn.events.some(({ type, state }) => type === "approval" && state === "asked")) return null;
  const about = { ...turn.about, approval: turn.id };
  const buttons = [reply("button.primary", "Approve", "yes", about), reply("button", "Decline", "no", about)];
  return element("div.replies", {}, ...buttons);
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
