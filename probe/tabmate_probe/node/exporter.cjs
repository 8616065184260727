// Spans as OTLP's JSON, masked. It is put together from pieces of text, since spans say the same things again and again.
//
// It is also a span processor, which follows each trace to mark the requests that are whole, as `auto/exporter.py` does.
"use strict";

const { maskMessage } = require("./masking/messages.cjs");
const { Masker, maskEvent, readKey } = require("./masking/spans.cjs");

const WHOLE = "tabmate.whole";
const CACHED = 256; // values of one attribute

/** @typedef {{ spans: number, open: number, hasEnded?: boolean, mayGrow: boolean }} Trace the part that this process makes */

class Exporter {
  #api;
  #masker;
  #own;
  /** @type {WeakMap<Span, Trace>} */
  #traces = new WeakMap();
  /** @type {Map<string, Map<unknown, string>>} by name, then by value */
  #encoded = new Map();

  /**
   * @param {Plan} plan
   * @param {NodeJS.Require} load
   * @param {{resource: Record<string, unknown>}} own the app's own telemetry
   */
  constructor(plan, load, own) {
    this.#api = load("@opentelemetry/api");
    this.#masker = new Masker(plan.attributes, readKey(plan.key_file));
    this.#own = own;
  }

  /**
   * @param {Span} span
   * @param {unknown} context
   */
  onStart(span, context) {
    const above = span.parentSpanContext && this.#traces.get(this.#api.trace.getSpan(context));
    const trace = above ?? { spans: 0, open: 0, mayGrow: Boolean(span.parentSpanContext) };
    this.#traces.set(span, trace);
    // Work that goes on after the response may only be pausing when none of its spans is open.
    if (trace.hasEnded) trace.mayGrow = true;
    trace.spans++;
    trace.open++;
  }

  /** @param {Span} span */
  onEnd(span) {
    const trace = this.#traces.get(span);
    if (!trace) return;
    trace.open--;
    if (!span.parentSpanContext) trace.hasEnded = true;
    // Any call but one to a database may have carried the trace's id.
    const isCall = span.kind === this.#api.SpanKind.CLIENT || span.kind === this.#api.SpanKind.PRODUCER;
    if (isCall && !span.attributes["db.system.name"] && !span.attributes["db.system"]) trace.mayGrow = true;
  }

  /**
   * @param {Span[]} spans
   * @param {Record<string, unknown>} more attributes of the resource
   */
  encode(spans, more) {
    /** @type {Map<string, string[]>} */
    const byScope = new Map();
    for (const span of spans) {
      const { name } = span.instrumentationScope;
      if (!byScope.has(name)) byScope.set(name, []);
      byScope.get(name)?.push(this.#span(span));
    }
    const scopes = [...byScope].map(([name, encoded]) => `{"scope":{"name":${text(name)}},"spans":[${encoded}]}`);
    const resource = this.#masker.resource({ ...spans[0]?.resource.attributes, ...this.#own.resource, ...more });
    return Buffer.from(`{"resourceSpans":[{"resource":{${this.#attributes(resource)}},"scopeSpans":[${scopes}]}]}`);
  }

  /** @param {Span} span */
  #span(span) {
    const [name, attributes] = this.#masker.span(String(span.name), span.attributes);
    const trace = span.kind === this.#api.SpanKind.SERVER && !span.parentSpanContext && this.#traces.get(span);
    if (trace && !trace.open && !trace.mayGrow) attributes[WHOLE] = trace.spans;
    const events = span.events
      .map(maskEvent)
      .map((one) => `{"name":${text(one.name)},"timeUnixNano":${time(one.time)},${this.#attributes(one.attributes)}}`);
    const { code, message } = span.status;
    return (
      `{${ids(span.spanContext())},"parentSpanId":${text(span.parentSpanContext?.spanId ?? "")},"name":${text(name)},` +
      `"kind":${Number(span.kind) + 1},` + // OTLP keeps 0 for "unspecified"
      `"startTimeUnixNano":${time(span.startTime)},"endTimeUnixNano":${time(span.endTime)},` +
      `${this.#attributes(attributes)},"droppedAttributesCount":${span.droppedAttributesCount},` +
      `"events":[${events}],"droppedEventsCount":${span.droppedEventsCount},` +
      `"links":[${span.links.map((link) => `{${ids(link.context)}}`)}],` +
      `"status":{"code":${Number(code) || 0},"message":${text(message ? maskMessage(String(message)) : "")}}}`
    );
  }

  /** @param {Record<string, unknown>} attributes */
  #attributes(attributes) {
    const encoded = [];
    for (const key of Object.keys(attributes)) {
      const value = attributes[key];
      if (value === undefined || value === null) continue;
      let known = this.#encoded.get(key);
      if (!known || known.size >= CACHED) this.#encoded.set(key, (known = new Map()));
      let pair = known.get(value);
      if (!pair) known.set(value, (pair = `{"key":${text(key)},"value":${anyValue(value)}}`));
      encoded.push(pair);
    }
    return `"attributes":[${encoded}]`;
  }
}

/** @param {Ids} context */
function ids({ traceId, spanId }) {
  return `"traceId":${text(traceId)},"spanId":${text(spanId)}`;
}

/** @param {Time} instant */
function time([seconds, nanoseconds]) {
  return `"${BigInt(Math.trunc(seconds)) * 1_000_000_000n + BigInt(Math.trunc(nanoseconds))}"`;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function anyValue(value) {
  if (typeof value === "boolean") return `{"boolValue":${value}}`;
  if (Number.isSafeInteger(value)) return `{"intValue":${value}}`;
  if (typeof value === "number") return `{"doubleValue":${JSON.stringify(value)}}`;
  if (Array.isArray(value)) return `{"arrayValue":{"values":[${value.map(anyValue)}]}}`;
  return `{"stringValue":${text(value ?? "")}}`;
}

/**
 * Half of a surrogate pair would make the whole batch unreadable.
 * @param {unknown} value
 */
function text(value) {
  const quoted = JSON.stringify(String(value));
  return quoted.includes("\\ud") ? JSON.stringify(Buffer.from(String(value)).toString()) : quoted;
}

module.exports = { Exporter };
