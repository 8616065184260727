// A span processor that gives each query and outgoing call the nearest line of the app's own code on the stack.
"use strict";

const path = require("node:path");
const { fileURLToPath } = require("node:url");

const FRAMES = 60;
const PLACE = ["code.file.path", "code.line.number", "code.function.name"];

class CallSites {
  #root;
  #calls;
  /** @type {Span | null} */
  #connection = null; // the span that has just got one, while its callback runs

  /**
   * @param {string} root
   * @param {NodeJS.Require} load
   */
  constructor(root, load) {
    const { SpanKind } = load("@opentelemetry/api");
    this.#root = root;
    this.#calls = [SpanKind.CLIENT, SpanKind.PRODUCER];
  }

  /** @param {Span} span */
  onStart(span) {
    try {
      if (this.#calls.includes(span.kind)) this.#locate(span);
    } catch {
      // A missing line must never cost a request.
    }
  }

  /** @param {Span} span */
  #locate(span) {
    const frame = stack().find((one) => ownFile(one.getFileName()));
    // `pool.query()` starts its query in the callback of `connect`, which alone had the app on its stack.
    const values = frame ? this.#place(frame) : PLACE.map((name) => this.#connection?.attributes[name]);
    PLACE.forEach((name, index) => values[index] && span.setAttribute(name, values[index]));
  }

  /** @param {NodeJS.CallSite} frame */
  #place(frame) {
    const file = path.relative(this.#root, ownFile(frame.getFileName()) ?? "");
    return [file.split(path.sep).join("/"), frame.getLineNumber(), frame.getFunctionName()];
  }

  /** @param {Span} span */
  onEnd(span) {
    this.#connection = String(span.name).endsWith(".connect") ? span : null;
    if (this.#connection) queueMicrotask(() => (this.#connection = null));
    this.#shortenPaths(span);
  }

  // A stack trace has this machine's paths. Relative ones read the same everywhere.
  /** @param {Span} span */
  #shortenPaths(span) {
    for (const { attributes } of span.events) {
      const trace = attributes?.["exception.stacktrace"];
      if (attributes && typeof trace === "string") {
        const prefix = this.#root + path.sep;
        attributes["exception.stacktrace"] = trace.replaceAll(`file://${prefix}`, "").replaceAll(prefix, "");
      }
    }
  }

  async forceFlush() {}

  async shutdown() {}
}

// V8 adds the callers that are awaiting, so a query that a pool starts later often still has its line.
/** @returns {NodeJS.CallSite[]} */
function stack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_, frames) => frames;
    Error.stackTraceLimit = FRAMES;
    return /** @type {any} */ (new Error().stack);
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** @param {string | null | undefined} name */
function ownFile(name) {
  const file = name?.startsWith("file:") ? fileURLToPath(name) : name;
  if (!file || !path.isAbsolute(file)) return null;
  return file.split(path.sep).includes("node_modules") || file.startsWith(__dirname) ? null : file;
}

module.exports = { CallSites, ownFile };
