// A span processor that says, as `tabmate.own_time`, which of the app's functions took a span's time.
//
// V8's profiler says what ran when. Requests share one thread, so it is also noted whose turn it was.
"use strict";

const { createHook } = require("node:async_hooks");
const { subscribe } = require("node:diagnostics_channel");
const inspector = require("node:inspector");
const { performance } = require("node:perf_hooks");
const { noteIfBuilt } = require("./call-sites.cjs");

const INTERVAL_MS = 20;
const LEAST_MS = 40; // a single sample says nothing
const LEAST_TURN_MS = 1;
const PROFILE_MS = 30_000;
const MOST_TURNS = 2000;
const MOST_SAMPLES = 12_000;
const FUNCTIONS = 5;

// Taken now, since a test may replace them.
const now = performance.now.bind(performance);
const { profile, profileEnd } = /** @type {any} */ (inspector).console;

/** @typedef {import("node:inspector").Profiler.ProfileNode} ProfileNode */
/** @typedef {{ parent?: Span, turns: [number, number][] }} Activity */

class Sampler {
  #api;
  #scripts;
  #session;
  /** @type {WeakMap<Span, Activity>} */
  #activities = new WeakMap();
  /** @type {{ at: number, ms: number, site: Site }[]} */
  #samples = [];
  #profiles = 0;
  #profileStart = 0;
  #turnStart = 0;
  /** @type {Span | undefined} */
  #latest; // the span that began last in this callback

  /**
   * @param {import("./scripts.cjs").Scripts} scripts
   * @param {NodeJS.Require} load
   * @param {import("node:inspector").Session} session
   */
  constructor(scripts, load, session) {
    this.#api = load("@opentelemetry/api");
    this.#scripts = scripts;
    this.#session = session;
    // Starting takes a while, which no request should pay. An older Node has no such channel.
    subscribe("tracing:net.server.listen:asyncStart", () => this.#start());
  }

  #start() {
    // On Windows, V8 waits for the next sample by spinning, which takes a whole core.
    if (this.#profiles || process.platform === "win32") return;
    this.#session.post("Profiler.enable");
    this.#session.post("Profiler.setSamplingInterval", { interval: INTERVAL_MS * 1000 });
    this.#collect();
    setInterval(() => this.#collect(), PROFILE_MS).unref();
    const after = () => {
      this.#endTurn();
      this.#latest = undefined;
    };
    this.#turnStart = now();
    createHook({ after }).enable();
  }

  /**
   * @param {Span} span
   * @param {unknown} context
   */
  onStart(span, context) {
    const { CLIENT, PRODUCER, INTERNAL } = this.#api.SpanKind;
    const isCall = span.kind === CLIENT || span.kind === PRODUCER;
    if (!isCall && span.kind !== INTERNAL) this.#start();
    this.#endTurn();
    this.#activities.set(span, { parent: this.#api.trace.getSpan(context), turns: [] });
    if (!isCall) this.#latest = span;
  }

  /** @param {Span} span */
  onEnd(span) {
    this.#endTurn(span);
    const turns = this.#activities.get(span)?.turns.splice(0) ?? [];
    if (turns.reduce((sum, [from, to]) => sum + to - from, 0) < LEAST_MS) return;
    if (turns[turns.length - 1][1] > this.#profileStart) this.#collect();

    /** @type {Map<Site, number>} */
    const times = new Map();
    let turn = 0;
    for (const { at, ms, site } of this.#samples) {
      while (turn < turns.length && turns[turn][1] < at) turn++;
      if (turn < turns.length && turns[turn][0] <= at)
        times.set(site, (times.get(site) ?? 0) + Math.min(ms, turns[turn][1] - turns[turn][0] + INTERVAL_MS));
    }
    const functions = byFunction(times);
    // Waiting is not sampled, so finding nothing does not show that the time went to libraries.
    if (functions.reduce((sum, { ms }) => sum + ms, 0) < LEAST_MS) return;
    const listed = functions.map(({ site, ms }) => ({ file: site.file, line: site.line, function: site.function, ms }));
    span.attributes["tabmate.own_time"] = JSON.stringify(listed);
    noteIfBuilt(span, functions[0].site);
  }

  /**
   * The time since the last call goes to the nearest open span that is no call.
   * @param {Span} [ending]
   */
  #endTurn(ending) {
    if (!this.#profiles) return;
    const [from, to] = [this.#turnStart, (this.#turnStart = now())];
    if (to - from < LEAST_TURN_MS) return;
    const { CLIENT, PRODUCER } = this.#api.SpanKind;
    /** @type {Span | undefined} */
    let span = this.#api.trace.getActiveSpan() ?? this.#latest;
    while (span && ((span.ended && span !== ending) || span.kind === CLIENT || span.kind === PRODUCER)) {
      span = this.#activities.get(span)?.parent;
    }
    const turns = span && this.#activities.get(span)?.turns;
    if (turns && turns.length < MOST_TURNS) turns.push([from, to]);
  }

  // The next profile begins before the last one ends, since V8 would otherwise list all compiled code again.
  #collect() {
    const start = this.#profileStart;
    this.#profileStart = now();
    profile(`tabmate ${++this.#profiles}`);
    if (this.#profiles === 1) return;
    /** @type {(message: any) => void} */
    const read = ({ params }) => this.#read(params.profile, start);
    this.#session.on("Profiler.consoleProfileFinished", read);
    profileEnd(`tabmate ${this.#profiles - 1}`);
    this.#session.off("Profiler.consoleProfileFinished", read);
  }

  /**
   * @param {import("node:inspector").Profiler.Profile} taken
   * @param {number} start
   */
  #read({ nodes, samples = [], timeDeltas = [] }, start) {
    // Time in a library goes to the app's function that called it. Parents are listed before their children.
    /** @type {Map<number, Site | undefined>} */
    const sites = new Map();
    for (const node of nodes) {
      sites.set(node.id, this.#siteOf(node) ?? sites.get(node.id));
      for (const child of node.children ?? []) sites.set(child, sites.get(node.id));
    }
    let at = start;
    samples.forEach((id, index) => {
      const [site, ms] = [sites.get(id), timeDeltas[index] / 1000];
      at += ms;
      if (site) this.#samples.push({ at, ms, site });
    });
    this.#samples.splice(0, this.#samples.length - MOST_SAMPLES);
  }

  /**
   * Its busiest line, else its first. V8 counts by lines with no column, which says nothing of minified code.
   * @param {ProfileNode} node
   */
  #siteOf({ callFrame: { url, lineNumber, columnNumber, functionName }, positionTicks = [] }) {
    const script = this.#scripts.find(url);
    const first = lineNumber >= 0 ? script?.site(lineNumber + 1, columnNumber + 1, functionName) : undefined;
    const [busiest] = positionTicks.sort((a, b) => b.ticks - a.ticks);
    const site = first && busiest && script?.siteOfLine(busiest.line);
    return site && site.file === first.file && site.line >= first.line ? { ...first, line: site.line, first } : first;
  }
}

/**
 * The longest first, each at its busiest line.
 * @param {Map<Site & { first?: Site }, number>} times
 */
function byFunction(times) {
  /** @type {Map<Site, { site: Site, ms: number }>} */
  const functions = new Map();
  for (const [site, ms] of [...times].sort((a, b) => b[1] - a[1])) {
    const known = functions.get(site.first ?? site) ?? { site, ms: 0 };
    functions.set(site.first ?? site, { ...known, ms: known.ms + Math.round(ms) });
  }
  return [...functions.values()].sort((a, b) => b.ms - a.ms).slice(0, FUNCTIONS);
}

module.exports = { Sampler };
