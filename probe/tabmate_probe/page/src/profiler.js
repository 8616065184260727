// The browser's sampling profiler. It runs all the time, and is read only after a freeze.

import { placeOf } from "./frames.js";
import { listen } from "./guard.js";
import { options } from "./sending.js";

const SAMPLE_MS = 10;
const MOST_SAMPLES = 6000;
const KEPT_TRACES = 3; // a freeze may be reported after the next has been read
const MOST_STACKS = 100;

/** @type {Profiler | undefined} */
let profiler;
/** @type {Promise<ProfilerTrace>[]} */
let traces = [];
/** @type {Record<string, Sample[]>} */
const firstSamples = {};

function restart() {
  const running = profiler;
  // Starting is cheap while another is running.
  profiler = new Profiler({ sampleInterval: SAMPLE_MS, maxBufferSize: MOST_SAMPLES });
  listen(profiler, "samplebufferfull", restart);
  if (running) traces = [...traces, running.stop()].slice(-KEPT_TRACES);
}

/** Without `Document-Policy: js-profiling` the attempt prints an error, so the tag must say that the page has it. */
export function startProfiler() {
  if ("profile" in options && "Profiler" in window) restart();
}

/** @type {(trace: ProfilerTrace, id: number | undefined) => Place[]} */
function placesOf({ stacks, frames, resources }, id) {
  const places = [];
  for (; id !== undefined; id = stacks[id].parentId) {
    const { name, resourceId, line, column = 1 } = frames[stacks[id].frameId];
    if (resourceId !== undefined) places.push(placeOf(resources[resourceId], name, { line, column: column - 1 }));
  }
  return places;
}

/**
 * The stacks that were sampled within these spans of time.
 *
 * Once a function has been optimised, a sample inside a built-in such as `sort` or `Date.now` has no stack. Such samples
 * go to the last stack before them. The next time the function may be seen in none, so `act` recalls the first time.
 * @type {(spans: number[][], act: string) => Promise<Sample[]>}
 */
export async function samplesIn(spans, act) {
  if (!profiler) return [];
  restart();
  /** @type {Map<string, {trace: ProfilerTrace, id: number | undefined, count: number}>} */
  const counted = new Map();
  let [total, blind] = [0, 0];
  for (const [index, trace] of (await Promise.all(traces)).entries()) {
    let id;
    for (const { timestamp, stackId } of trace.samples) {
      if (!spans.some(([start, end]) => start <= timestamp && timestamp <= end)) continue;
      total++;
      if (stackId === undefined) blind++;
      id = stackId ?? id;
      counted.set(`${index} ${id}`, { trace, id, count: (counted.get(`${index} ${id}`)?.count ?? 0) + 1 });
    }
  }
  const most = [...counted.values()].sort((one, other) => other.count - one.count).slice(0, MOST_STACKS);
  const samples = most.map(({ trace, id, count }) => ({ places: placesOf(trace, id), share: count / total }));
  return blind > total / 2 ? (firstSamples[act] ??= samples) : samples;
}
