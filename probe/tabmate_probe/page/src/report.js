// From an action as it was recorded to its report.

import { frameAt, framesOf } from "./frames.js";
import { digestsOf, knownDigestsOf } from "./scripts.js";
import { send } from "./sending.js";

const LOOP_STACKS = 3;
const [MOST_STACKS, MOST_SAMPLED, MOST_REDIRECTS] = [50, 5, 40];

/** Reading source maps is dear, so it is done for requests only where several were made in the very same way. */
function loopStacks(/** @type {Action} */ action) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { caller } of action.requests) if (caller) counts.set(caller, (counts.get(caller) ?? 0) + 1);
  const byCount = [...counts].sort((one, other) => other[1] - one[1]);
  return byCount[0]?.[1] >= LOOP_STACKS ? byCount.slice(0, MOST_STACKS).map(([caller]) => caller) : [];
}

/** @param {Action} action */
export const hasFrames = (action) => action.errors.length + action.freezes.length + loopStacks(action).length > 0;

/** Gives each sample to its innermost function that is no library's. @param {Freeze} freeze */
async function sampledIn(freeze) {
  /** @type {Map<string, {frame: Frame, duration: number}>} */
  const spent = new Map();
  for (const { places, share } of freeze.samples) {
    for (const place of places) {
      const frame = await frameAt(place);
      if (!frame || frame.is_library) continue;
      const key = `${frame.file} ${frame.line} ${frame.function}`;
      spent.set(key, { frame, duration: (spent.get(key)?.duration ?? 0) + share * freeze.duration });
      break;
    }
  }
  return [...spent.values()].sort((one, other) => other.duration - one.duration).slice(0, MOST_SAMPLED);
}

/** @type {(action: Action, callers: string[], rest: object) => void} */
function write(action, callers, rest) {
  const { id, kind, label, page, route, start, is_cut_short, sees, steps, broken, loaded, paint, shift } = action;
  const requests = action.requests.map(({ caller = "", isCached, ...request }) => ({
    ...request,
    served: isCached ? undefined : request.served,
    duration: request.outcome === "pending" ? action.last - action.began - request.start : request.duration,
    stack: callers.includes(caller) ? callers.indexOf(caller) : null,
  }));
  const duration = action.last - action.began;
  const facts = { id, kind, label, page, route, start, duration, is_cut_short, sees, steps };
  const redirects = action.redirects.slice(0, MOST_REDIRECTS);
  send({ action: { ...facts, requests, redirects, broken, loaded, paint, shift, ...rest } });
}

/** @param {Action} action */
export async function report(action) {
  await Promise.allSettled(action.waitsFor);
  const callers = loopStacks(action);
  const [scripts, stacks, errors, freezes] = await Promise.all([
    digestsOf(action.files ?? []),
    Promise.all(callers.map((caller) => framesOf(JSON.parse(caller)))),
    Promise.all(action.errors.map(async ({ places, ...error }) => ({ ...error, stack: await framesOf(places) }))),
    Promise.all(
      action.freezes.map(async (freeze) => ({
        start: freeze.start,
        duration: freeze.duration,
        layout: freeze.layout,
        entered: freeze.entered && (await frameAt(freeze.entered)),
        sampled: await sampledIn(freeze),
      })),
    ),
  ]);
  write(action, callers, { scripts, stacks, errors, freezes });
}

/** For an action with no frames, on a page that is being left. @param {Action} action */
export const reportAtOnce = (action) => write(action, [], { scripts: knownDigestsOf(action.files ?? []) });
