// What the stock instrumentation does not record of a request: the code that ran, its input, its rows and its type.
"use strict";

const { createHash } = require("node:crypto");
const { IncomingMessage } = require("node:http");
const { LoadedCode } = require("./loaded-code.cjs");
const { Masker, readKey } = require("./masking/spans.cjs");

// As in `auto/inputs.py`.
const FORM_TOKEN = /csrf|xsrf|authenticity|^_token$|^_$/i;
const IDLE_COOKIE = /csrf|xsrf|^_(?:ga|gid|gcl|fb|hj|pk)|^messages$/i;
const TELLING_HEADER =
  /^(?:authorization$|accept$|x-(?!.*(?:csrf|xsrf|request|trace|forward|b3|correlation|real-ip|time|nonce)))/;
const LONGEST_FORM = 65_536;

/** A span processor, which also has options for the stock instrumentations. */
class RequestFacts {
  #code;
  #app;
  #masker;
  #loops;
  /** @type {WeakMap<object, { start: string, hash: import("node:crypto").Hash }>} */
  #bodies = new WeakMap();

  /**
   * @param {Plan} plan
   * @param {import("./scripts.cjs").Scripts} scripts
   * @param {import("./row-loops.cjs").RowLoops} loops
   */
  constructor(plan, scripts, loops) {
    this.#loops = loops;
    this.#masker = new Masker([], readKey(plan.key_file));
    this.#code = new LoadedCode(plan.root, scripts);
    // An app that nobody named is told from others by its folder and its first file.
    const place = createHash("sha256").update(`${plan.root}\n${process.argv[1]}`).digest("hex").slice(0, 8);
    this.#app = (plan.replaced.OTEL_SERVICE_NAME || "app") === "app" ? place : "";
  }

  /** Each instrumentation contains the faults of its hooks. */
  options() {
    /** @type {(span: Span, rows: unknown) => void} */
    const setRows = (span, rows) => {
      if (Number.isInteger(rows)) span.setAttribute("db.response.returned_rows", rows);
    };
    /** @type {Record<string, Record<string, (span: Span, subject: any, response: any) => void>>} */
    const hooks = {
      http: {
        requestHook: (_, request) => this.#followBody(request),
        applyCustomAttributesOnSpan: (span, request, response) => {
          addContentType(span, response);
          this.#describe(span, request);
        },
      },
      pg: {
        requestHook: (span, { query }) => this.#loops.noteQuery(span, query.text, query.values),
        responseHook: (span, { data }) => {
          setRows(span, data?.rowCount);
          const names = data?.fields?.map((/** @type {any} */ field) => field.name);
          this.#loops.noteRows(span, data?.rows, names);
        },
      },
      mysql2: {
        responseHook: (span, { queryResults: got }) => {
          setRows(span, got?.affectedRows ?? got?.length);
          this.#loops.noteRows(span, got);
        },
      },
      mongoose: { responseHook: (span, { response }) => this.#loops.noteRows(span, response) },
    };
    return Object.entries(hooks).map(([name, options]) => [`@opentelemetry/instrumentation-${name}`, options]);
  }

  /** @param {unknown} request */
  #followBody(request) {
    if (!(request instanceof IncomingMessage) || !hasBody(request)) return;
    const body = { start: "", hash: createHash("sha256") };
    this.#bodies.set(request, body);
    const { push } = request;
    /** @type {typeof push} */
    const value = (chunk, encoding) => {
      if (Buffer.isBuffer(chunk)) {
        body.hash.update(chunk);
        body.start += chunk.toString("latin1", 0, LONGEST_FORM - body.start.length);
      }
      return push.call(request, chunk, encoding);
    };
    Object.defineProperty(request, "push", { value, configurable: true, writable: true });
  }

  /**
   * @param {Span} span
   * @param {unknown} request
   */
  #describe(span, request) {
    if (!(request instanceof IncomingMessage)) return;
    span.setAttribute("tabmate.code", this.#code.listing());
    if (this.#app) span.setAttribute("tabmate.app", this.#app);
    const body = this.#bodies.get(request);
    if (body && !request.complete) return;

    const { headers } = request;
    const isForm = body && body.start.length < LONGEST_FORM && headers["content-type"]?.includes("urlencoded");
    // Express rewrites `url` as it routes.
    const [, address, query] = /([^?]*)(.*)/s.exec(/** @type {any} */ (request).originalUrl ?? request.url) ?? [];
    const cookies = (headers.cookie ?? "").split(/;\s*/).filter((one) => one && !IDLE_COOKIE.test(one.split("=")[0]));
    const sender = [...cookies, ...Object.entries(headers).filter(([name]) => TELLING_HEADER.test(name))].sort();
    const sent = isForm ? fields(body.start) : body?.hash.copy().digest("hex");
    const input = JSON.stringify([request.method, address, fields(query), sender, sent]);
    span.setAttribute("tabmate.input", this.#masker.digest(input));
  }

  /**
   * After `CallSites`, which has named the line of a call and of an exception.
   * @param {Span} span
   */
  onEnd(span) {
    for (const { attributes } of [span, ...span.events]) {
      const file = attributes?.["code.file.path"];
      if (typeof file === "string") this.#code.noteLine(file, Number(attributes?.["code.line.number"]));
    }
  }
}

/**
 * The content type of the app's response tells a stream from slow code. `getHeader` lacks what `writeHead` was given.
 * @param {any} span
 * @param {any} response
 */
function addContentType(span, response) {
  const type = /^content-type: *(.*)/im.exec(response._header ?? "")?.[1];
  if (type) span.setAttribute("http.response.header.content-type", type);
}

/** @param {IncomingMessage} request */
function hasBody({ headers }) {
  return Number(headers["content-length"]) > 0 || "transfer-encoding" in headers;
}

/** @param {string} encoded */
function fields(encoded) {
  const parameters = new URLSearchParams(encoded);
  parameters.sort();
  return [...parameters].filter(([name]) => !FORM_TOKEN.test(name));
}

module.exports = { RequestFacts };
