// What Tabmate reads from an OpenTelemetry of the app's: its service, its exclusions, and the spans only it makes.
//
// Nothing flows the other way. Tabmate's copy has a provider and a context of its own, so the app's sampler and
// exporters hold what they hold without Tabmate.
"use strict";

const APPS_API = Symbol.for("opentelemetry.js.api.1");
const APPS_SPAN = Symbol.for("OpenTelemetry Context Key SPAN");
const APPS_SUPPRESSION = Symbol.for("OpenTelemetry SDK Context Key SUPPRESS_TRACING");
const OWN_HEADER = "tabmate-traceparent";
const COPIED = ["setAttribute", "setAttributes", "addEvent", "recordException", "setStatus", "updateName", "end"];

/** @type {any} */
const globals = globalThis;

/**
 * All copies of OpenTelemetry in a process meet at global symbols. The one that `load` loads gets others.
 * @param {() => void} load
 */
function loadPrivately(load) {
  const shared = Symbol.for;
  Symbol.for = (key) => shared(/opentelemetry/i.test(key) ? `tabmate ${key}` : key);
  try {
    load();
  } finally {
    Symbol.for = shared;
  }
}

class OwnTelemetry {
  /** @type {Record<string, unknown>} the attributes of the app's resource, if it names the service */
  resource = {};
  #load;
  #api;
  #tracedByTabmate;
  #twins = new WeakMap();
  #copying = new WeakSet();

  /**
   * @param {NodeJS.Require} load
   * @param {string[]} scopes those in which the app's spans would say what Tabmate's own already do
   */
  constructor(load, scopes) {
    this.#load = load;
    this.#api = load("@opentelemetry/api");
    this.#tracedByTabmate = new Set(scopes);
  }

  /** Records all, whatever a caller decided, but for what the app suppresses: a request it ignores, or its export. */
  sampler() {
    const { NOT_RECORD, RECORD_AND_SAMPLED } = this.#api.SamplingDecision;
    const isSuppressed = () => globals[APPS_API]?.context?.active().getValue(APPS_SUPPRESSION);
    return { shouldSample: () => ({ decision: isSuppressed() ? NOT_RECORD : RECORD_AND_SAMPLED }) };
  }

  /** `traceparent` is left to the app, and Tabmate's trace goes in a header of its own. */
  propagator() {
    const standard = new (this.#load("@opentelemetry/core").W3CTraceContextPropagator)();
    return {
      fields: () => [OWN_HEADER],
      /** @type {(context: unknown, carrier: unknown, setter: any) => void} */
      inject: (context, carrier, setter) => {
        /** @type {Record<string, string>} */
        const headers = {};
        standard.inject(context, headers, this.#api.defaultTextMapSetter);
        if (headers.traceparent?.endsWith("1")) setter.set(carrier, OWN_HEADER, headers.traceparent);
      },
      /** @type {(context: unknown, carrier: unknown, getter: any) => unknown} */
      extract: (context, carrier, getter) => {
        const traceparent = getter.get(carrier, OWN_HEADER) ?? getter.get(carrier, "traceparent");
        return standard.extract(context, { traceparent }, this.#api.defaultTextMapGetter);
      },
    };
  }

  /** Give each span that only the app makes a twin in Tabmate's trace, also one that its sampler drops. */
  copySpans() {
    watch(globals, APPS_API, (api) => {
      watch(api, "context", (manager) => this.#followCurrentSpan(manager));
      watch(api, "trace", (proxy) => {
        const copyFrom = (/** @type {any} */ provider) =>
          after(provider, "getTracer", (tracer, [scope]) => this.#copySpansOf(tracer, scope));
        after(proxy, "setDelegate", (_, [provider]) => copyFrom(provider));
        copyFrom(proxy.getDelegate());
      });
    });
  }

  /** @param {any} manager */
  #followCurrentSpan(manager) {
    const { context, trace } = this.#api;
    const enter = manager.with;
    manager.with = (/** @type {any[]} */ ...args) => {
      const twin = this.#twins.get(args[0]?.getValue?.(APPS_SPAN));
      if (!twin?.isRecording()) return enter.apply(manager, args);
      return context.with(trace.setSpan(context.active(), twin), () => enter.apply(manager, args));
    };
  }

  /**
   * @param {any} tracer
   * @param {string} scope
   */
  #copySpansOf(tracer, scope) {
    const attributes = (tracer._resource ?? tracer.resource)?.attributes;
    if (!attributes) return; // it is no SDK's
    if (!String(attributes["service.name"] ?? "unknown_service").startsWith("unknown_service")) {
      this.resource = attributes;
    }
    if (this.#tracedByTabmate.has(scope) || this.#copying.has(tracer)) return;
    this.#copying.add(tracer);
    const ours = this.#api.trace.getTracer(scope);
    after(tracer, "startSpan", (span, [name, options]) => {
      if (options?.kind === this.#api.SpanKind.SERVER && this.#api.trace.getActiveSpan()) {
        options = { ...options, kind: this.#api.SpanKind.INTERNAL }; // Tabmate has its own span for this request
      }
      const twin = ours.startSpan(name, { ...options, root: false });
      this.#twins.set(span, twin);
      // One of these may call another, which must not be copied twice.
      let isCopying = false;
      for (const method of COPIED) {
        const own = span[method];
        span[method] = (/** @type {unknown[]} */ ...args) => {
          if (isCopying) return own.apply(span, args);
          isCopying = true;
          try {
            quietly(() => twin[method](...args));
            return own.apply(span, args);
          } finally {
            isCopying = false;
          }
        };
      }
    });
  }
}

/**
 * Call `react` with each value that this property is given.
 * @param {object} holder
 * @param {PropertyKey} key
 * @param {(value: any) => void} react
 */
function watch(holder, key, react) {
  /** @type {unknown} */
  let current;
  Object.defineProperty(holder, key, {
    configurable: true,
    get: () => current,
    set(value) {
      if (value && value !== current) quietly(() => react(value));
      current = value;
    },
  });
}

/**
 * Call `react` after each call of this method.
 * @param {any} holder
 * @param {string} method
 * @param {(result: any, args: any[]) => void} react
 */
function after(holder, method, react) {
  const own = holder[method];
  holder[method] = (/** @type {unknown[]} */ ...args) => {
    const result = own.apply(holder, args);
    quietly(() => react(result, args));
    return result;
  };
}

/** @param {() => void} action */
function quietly(action) {
  try {
    action();
  } catch {
    // A missing span must never cost a request.
  }
}

module.exports = { OwnTelemetry, loadPrivately };
