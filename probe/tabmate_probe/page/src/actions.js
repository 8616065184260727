// An action is a load or a user's act, with all that follows it until the page is quiet.

import { cancel, drainObservers, later, listen, nextFrame, now, performance } from "./guard.js";
import { address } from "./privacy.js";
import { hasFrames, report, reportAtOnce } from "./report.js";
import { scriptUrls } from "./scripts.js";
import { allSent, claim, sendClaims } from "./sending.js";
import { returnToPage, stepsNow } from "./steps.js";
import { keep, take } from "./tab.js";

const [QUIET_MS, QUIET_AFTER_LOAD_MS, LONGEST_MS] = [500, 1000, 10_000];
const [LONGEST_FRAME_MS, DELIVERY_MS] = [1000, 50];
const [NEXT_REQUEST_MS, ANSWER_MS, FLUSH_MS] = [200, 1000, 5000];
const LOOP_REQUESTS = 3;

/** What this browser can record. @type {string[]} */
export const sees = [];
/** The server's pattern for the address that it sent this page for. */
export const served = { path: "", route: "" };

/** Oldest first. @type {Action[]} */
let unsent = [];
/** @type {Set<Promise<unknown>>} */
const finishing = new Set();
let hasLeft = false;

export const isLeaving = () => hasLeft;

/** @type {(kind: Action["kind"], label: string, began: number) => Action} */
export function begin(kind, label, began) {
  const before = unsent.at(-1);
  if (before) close(before);
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const id = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const place = { page: address(location.href), steps: stepsNow() };
  const lists = { requests: [], redirects: [], freezes: [], errors: [], broken: [], loaded: [], waitsFor: [] };
  /** @type {Action} */
  const action = { id, kind, label, began, last: began, turn: 0, timer: 0, ...place, ...lists };
  unsent.push(action);
  prolong(action);
  return action;
}

/** The action that no later one has followed, if there is one. */
export function open() {
  const action = unsent.at(-1);
  return action?.isClosed ? undefined : action;
}

export const current = () => open() ?? begin("background", "", now());

/**
 * The action of a request that is made now. A loop that awaits its answers may go on after the user's next act.
 * @type {(answer: Answer | undefined, caller: string) => Action}
 */
export function actionAsking(answer, caller) {
  const newest = current();
  if (!answer || !unsent.includes(answer.action) || window.event instanceof UIEvent) return newest;
  const goesOn = answer.time > newest.began || (answer.isOfLoop && answer.caller === caller);
  return goesOn && now() - answer.time < NEXT_REQUEST_MS ? answer.action : newest;
}

/** For what the browser reports late. @param {number} time */
export const actionAt = (time) =>
  unsent.findLast((one) => one.began <= time) ?? open() ?? begin("background", "", time);

/** A freeze is reported only once the frame after it has been drawn. A hidden page draws none. */
async function delivered() {
  for (let frames = 0; frames < 2 && !document.hidden; frames++) await nextFrame(LONGEST_FRAME_MS);
  await new Promise((resolve) => later(DELIVERY_MS, () => resolve(0)));
}

/** @param {Action} action */
const isBusy = (action) =>
  action.requests.some((request) => request.outcome === "pending") ||
  (action.kind === "load" && document.readyState !== "complete");

/** Something of this action's has happened, so its quiet begins again. @type {(action: Action, time?: number) => void} */
export function prolong(action, time = now()) {
  if (!unsent.includes(action)) return;
  action.last = Math.max(action.last, time);
  action.deadline ??= now() + LONGEST_MS;
  const quiet = action.kind === "load" ? QUIET_AFTER_LOAD_MS : QUIET_MS;
  const left = Math.max(action.deadline - now(), DELIVERY_MS);
  cancel(action.timer);
  const timer = later(isBusy(action) ? left : Math.min(quiet, left), async () => {
    await delivered();
    if (action.timer === timer || now() > Number(action.deadline)) finish(action);
  });
  action.timer = timer;
}

/** @param {Action} action */
function close(action) {
  if (action.isClosed) return;
  action.isClosed = true;
  action.is_cut_short = isBusy(action);
  const steps = stepsNow();
  // What follows a link, or a redirect by the page's own router, happens on the page that it leads to.
  if (action.isLink || action.kind === "load") Object.assign(action, { page: address(location.href), steps });
}

/** Takes it off the list, and says whether it is worth sending. @param {Action} action */
function settle(action) {
  close(action);
  cancel(action.timer);
  unsent = unsent.filter((one) => one !== action);
  const { requests, freezes, errors, broken, paint, shift } = action;
  const hasFault = freezes.length || errors.length || broken.length || paint || shift;
  if (!action.isStep && !hasFault && requests.length < LOOP_REQUESTS) return false;
  if (isBusy(action)) action.last = now();
  const route = action.page.replace(/\?[^#]*/, "") === served.path ? served.route : "";
  Object.assign(action, { start: performance.timeOrigin + action.began, route, sees, files: scriptUrls() });
  claim("action", action.id);
  return true;
}

/** @param {Action} action */
function finish(action) {
  if (!unsent.includes(action)) return;
  drainObservers();
  if (!settle(action)) return;
  const sent = report(action);
  finishing.add(sent);
  return sent.finally(() => finishing.delete(sent));
}

/** Ends every action, once its loop has, and waits until all is sent. A test runner calls it before it closes a page. */
export async function flush() {
  const deadline = now() + FLUSH_MS;
  do await delivered();
  while (now() < deadline && unsent.some((one) => now() - one.last < (isBusy(one) ? ANSWER_MS : NEXT_REQUEST_MS)));
  drainObservers();
  await Promise.allSettled([...finishing, ...unsent.map(async (action) => finish(action))]);
  sendClaims();
  await allSent();
}

function leave() {
  drainObservers();
  hasLeft = true;
  const actions = [...unsent].filter(settle);
  actions.filter((action) => !hasFrames(action)).forEach(reportAtOnce);
  sendClaims();
  // There is no time left to read source maps, so the tab's next page does it.
  const unmapped = actions.filter(hasFrames).map((action) => ({ ...action, waitsFor: [] }));
  if (unmapped.length) keep("actions", unmapped);
}

function finishForLastPage() {
  for (const action of take("actions") ?? []) {
    const sent = report(action).catch(() => {});
    finishing.add(sent);
  }
}

export function watchPageLife() {
  const load = begin("load", "", 0);
  load.isStep = true;
  listen(document, "readystatechange", () => prolong(load));
  listen(window, "pagehide", leave);
  listen(window, "pageshow", (event) => {
    if (!event.persisted) return;
    hasLeft = false;
    returnToPage();
    finishForLastPage();
  });
  finishForLastPage();
}
