// Finds where the page's scripts held its thread, and which of their functions took the time.

import { actionAt, prolong, sees } from "./actions.js";
import { placeOf } from "./frames.js";
import { canObserve, now, observe } from "./guard.js";
import { samplesIn, startProfiler } from "./profiler.js";
import { ownUrl } from "./sending.js";

const SHORTEST_MS = 100;
const MOST_FREEZES = 10;

/** @type {(start: number, end: number, freeze: Omit<Freeze, "start" | "samples">, spans?: number[][]) => void} */
function froze(start, end, facts, spans = [[start, end]]) {
  if (facts.duration < SHORTEST_MS) return;
  const action = actionAt(start);
  /** @type {Freeze} */
  const freeze = { start: start - action.began, samples: [], ...facts };
  // One task has an entry for each of its events.
  if (action.freezes.some((one) => one.start === freeze.start)) return;
  action.freezes = [...action.freezes, freeze]
    .sort((one, other) => other.duration - one.duration)
    .slice(0, MOST_FREEZES);
  const act = JSON.stringify([action.page, action.label || start, facts.entered]);
  action.waitsFor.push(samplesIn(spans, act).then((samples) => (freeze.samples = samples)));
  prolong(action, end);
}

/** @param {ScriptTiming} script */
function isPages({ sourceURL, invoker, windowAttribution }) {
  if (windowAttribution !== "self") return false;
  // What the page does with a response begins in this script's wrapper of `fetch`.
  return sourceURL === ownUrl ? /fetch/.test(invoker) : /^(https?|blob|webpack[\w-]*):/.test(sourceURL);
}

/** @param {ScriptTiming} script */
const busy = (script) => script.duration - script.pauseDuration;

/** @param {{scripts: ScriptTiming[]}} frame */
function longFrame(frame) {
  const scripts = frame.scripts.filter(isPages);
  if (!scripts.length) return;
  /** @param {(script: ScriptTiming) => number} part */
  const total = (part) => scripts.reduce((sum, script) => sum + part(script), 0);
  const longest = scripts.reduce((one, other) => (busy(other) > busy(one) ? other : one));
  const { sourceURL, sourceFunctionName, sourceCharPosition: offset, invokerType } = longest;
  // For a promise the browser names where it was made, and not what ran.
  const isKnown = offset >= 0 && !invokerType.endsWith("promise");
  const entered = isKnown ? placeOf(sourceURL, sourceFunctionName, { offset }) : undefined;
  const spans = scripts.map(({ startTime, duration }) => [startTime, startTime + duration]);
  const facts = { duration: total(busy), layout: total((script) => script.forcedStyleAndLayoutDuration), entered };
  froze(longest.startTime, spans[spans.length - 1][1], facts, spans);
}

/** Event Timing counts the time for which a dialog was open, so its entries are not used around one. */
function watchSlowEvents() {
  let lastDialog = -1;
  for (const name of /** @type {const} */ (["alert", "confirm", "prompt", "print"])) {
    window[name] = new Proxy(/** @type {any} */ (window[name]), {
      apply: (dialog, self, given) => ((lastDialog = now()), Reflect.apply(dialog, self, given)),
    });
  }
  observe("event", (/** @type {PerformanceEventTiming} */ { processingStart: start, processingEnd: end }) => {
    if (lastDialog < start) froze(start, end, { duration: end - start, layout: 0 });
  });
}

export function watchFreezes() {
  if (canObserve("long-animation-frame")) {
    sees.push("freezes");
    observe("long-animation-frame", longFrame);
    startProfiler();
  } else watchSlowEvents();
}
