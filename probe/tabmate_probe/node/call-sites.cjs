// A span processor that gives each query and outgoing call its line of the app's source, and exceptions their frames.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");

const FRAMES = 60;
const ORIGIN = Symbol("the place where a query was built");
// A path may hold brackets too, so only a frame that ends in one has a function's name.
const FRAME = /^(\s+at (?:async )?(?:(?=.*\)(?: \{)?$).*? \()?)(.+?):(\d+):(\d+)(\)?(?: \{)?)$/;

class CallSites {
  #root;
  #scripts;
  #api;
  /** @type {WeakMap<Span, Origin>} */
  #origins = new WeakMap();
  /** @type {Origin | undefined} */
  #connecting; // that of the span which has just got a connection, while its callback runs

  /**
   * @param {string} root
   * @param {NodeJS.Require} load
   * @param {import("./scripts.cjs").Scripts} scripts
   */
  constructor(root, load, scripts) {
    this.#root = root;
    this.#scripts = scripts;
    this.#api = load("@opentelemetry/api");
  }

  /**
   * The app's code that is asking for something now. While a library works on its own, that is where it was asked.
   * @param {Partial<Origin> | (() => Partial<Origin>)} [details] of a new one
   * @returns {Origin | undefined}
   */
  origin(details) {
    const carried = this.carried();
    /** @type {Site[]} */
    const sites = [];
    for (const frame of stack()) {
      // V8 adds the callers that are awaiting. They are further from the query than the line that built it.
      if (carried && !sites.length && frame.isAsync()) break;
      const script = this.#scripts.find(frame.getScriptNameOrSourceURL());
      const site = script?.site(frame.getLineNumber() ?? 1, frame.getColumnNumber() ?? 1, frame.getFunctionName());
      if (site && site === carried?.site && !sites.length) break; // one method of the ORM's has called another
      if (site) sites.push(site);
    }
    if (!sites.length) return carried;
    const callers = sites.map(({ file, line, column }) => `${file}:${line}:${column}`).join(" ");
    return { ...(typeof details === "function" ? details() : details), site: sites[0], callers };
  }

  /** @returns {Origin | undefined} */
  carried() {
    return this.#api.context.active().getValue(ORIGIN);
  }

  /**
   * @param {Origin | undefined} origin
   * @returns {unknown} OpenTelemetry's context, which drivers' instrumentations carry through pools and callbacks
   */
  contextWith(origin) {
    return this.#api.context.active().setValue(ORIGIN, origin);
  }

  /** @param {Span} span */
  originOf(span) {
    return this.#origins.get(span);
  }

  /** @param {Span} span */
  isCall({ kind }) {
    return kind === this.#api.SpanKind.CLIENT || kind === this.#api.SpanKind.PRODUCER;
  }

  /** @param {Span} span */
  onStart(span) {
    // `pool.query()` starts its query in the callback of `connect`, which alone had the app on its stack.
    const origin = this.isCall(span) && (this.origin() ?? this.#connecting);
    if (!origin) return;
    this.#origins.set(span, origin);
    Object.assign(span.attributes, attributesOf(origin.site));
    noteIfBuilt(span, origin.site);
  }

  /** @param {Span} span */
  onEnd(span) {
    this.#connecting = String(span.name).endsWith(".connect") ? this.#origins.get(span) : undefined;
    if (this.#connecting) queueMicrotask(() => (this.#connecting = undefined));
    for (const { attributes } of span.events) {
      const trace = attributes?.["exception.stacktrace"];
      if (!attributes || typeof trace !== "string") continue;
      const frames = this.readStack(trace);
      attributes["exception.stacktrace"] = frames.map(({ text }) => text).join("\n");
      const deepest = frames.find(({ site }) => site)?.site;
      if (deepest) Object.assign(attributes, attributesOf(deepest));
      noteIfBuilt(span, deepest);
    }
  }

  /**
   * The lines of a stack trace, in the source's terms, and without this machine's paths.
   * @param {string} trace
   * @returns {{ text: string, site?: Site }[]}
   */
  readStack(trace) {
    const prefix = this.#root + path.sep;
    const address = pathToFileURL(prefix).href;
    return trace.split("\n").flatMap((text) => {
      const [, before, name, line, column, after] = (text.length < 2000 && FRAME.exec(text)) || [];
      if (name?.includes(__dirname)) return [];
      const script = this.#scripts.find(name);
      const relative = text.replaceAll(address, "").replaceAll(prefix, "");
      const called = /at (?:async )?(.*) \($/.exec(before)?.[1] ?? "";
      if (!script) {
        const file = name && this.#scripts.sourceFile(name);
        return { text: relative, site: file ? { file, line: +line, column: +column, function: called } : undefined };
      }
      const asItIs = script.siteInSource(+line, +column, called);
      if (asItIs) return { text: relative, site: asItIs };
      const site = script.site(+line, +column, called);
      if (!site) return [];
      const place = `${site.file}:${site.line}:${site.column}`;
      return { text: site.function ? before + place + after : `    at ${place}`, site };
    });
  }
}

/** @param {Site} site */
function attributesOf({ file, line, function: name }) {
  const isNamed = name && !name.endsWith("<anonymous>");
  return { "code.file.path": file, "code.line.number": line, ...(isNamed && { "code.function.name": name }) };
}

/**
 * @param {Span} span
 * @param {Site | undefined} site that it names
 */
function noteIfBuilt(span, site) {
  if (site?.isBuilt) span.attributes["tabmate.built_file"] = site.file;
}

/** @returns {Frame[]} */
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

module.exports = { CallSites, noteIfBuilt };
