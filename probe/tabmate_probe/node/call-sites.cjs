// A span processor that gives each query and outgoing call the nearest line of the app's own code on the stack.
"use strict";

const path = require("node:path");
const { fileURLToPath } = require("node:url");

const FRAMES = 60;

class CallSites {
  #root;
  #calls;

  constructor(root, load) {
    const { SpanKind } = load("@opentelemetry/api");
    this.#root = root;
    this.#calls = [SpanKind.CLIENT, SpanKind.PRODUCER];
  }

  onStart(span) {
    try {
      if (this.#calls.includes(span.kind)) this.#locate(span);
    } catch {
      // A missing line must never cost a request.
    }
  }

  #locate(span) {
    const frame = stack().find((one) => ownFile(one.getFileName()));
    if (!frame) return;
    const file = path.relative(this.#root, ownFile(frame.getFileName()));
    span.setAttribute("code.file.path", file.split(path.sep).join("/"));
    span.setAttribute("code.line.number", frame.getLineNumber());
    if (frame.getFunctionName()) span.setAttribute("code.function.name", frame.getFunctionName());
  }

  // A stack trace has this machine's paths. Relative ones read the same everywhere.
  onEnd(span) {
    for (const { attributes } of span.events) {
      const trace = attributes?.["exception.stacktrace"];
      if (typeof trace === "string") {
        const prefix = this.#root + path.sep;
        attributes["exception.stacktrace"] = trace.replaceAll(`file://${prefix}`, "").replaceAll(prefix, "");
      }
    }
  }

  async forceFlush() {}

  async shutdown() {}
}

// V8 adds the callers that are awaiting, so a query that a pool starts later often still has its line.
function stack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_, frames) => frames;
    Error.stackTraceLimit = FRAMES;
    return new Error().stack;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

function ownFile(name) {
  const file = name?.startsWith("file:") ? fileURLToPath(name) : name;
  if (!file || !path.isAbsolute(file)) return null;
  return file.split(path.sep).includes("node_modules") || file.startsWith(__dirname) ? null : file;
}

module.exports = { CallSites };
