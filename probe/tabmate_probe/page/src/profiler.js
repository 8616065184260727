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

/** The stacks that were sampled within these spans of time. @type {(spans: number[][]) => Promise<Sample[]>} */
export async function samplesIn(spans) {
  if (!profiler) return [];
  restart();
  /** @type {{trace: ProfilerTrace, id: number | undefined, count: number}[]} */
  const counted = [];
  for (const trace of await Promise.all(traces)) {
    const counts = new Map();
    for (const { timestamp, stackId } of trace.samples) {
      if (spans.some(([start, end]) => start <= timestamp && timestamp <= end))
        counts.set(stackId, (counts.get(stackId) ?? 0) + 1);
    }
    for (const [id, count] of counts) counted.push({ trace, id, count });
  }
  const total = counted.reduce((sum, { count }) => sum + count, 0);
  const most = counted.sort((one, other) => other.count - one.count).slice(0, MOST_STACKS);
  return most.map(({ trace, id, count }) => ({ places: placesOf(trace, id), share: count / total }));
}
