// The parts of OpenTelemetry that the probe uses. `sdk-node` and `auto-instrumentations-node` would also load every
// exporter, and the detectors of clouds, which takes as long again.
"use strict";

const { readdirSync } = require("node:fs");
const path = require("node:path");
const { attempt } = require("./patching.cjs");

// Spans for each socket and look-up, and metrics and logs, say nothing that Tabmate reads.
const UNWANTED = /-(?:dns|net|fs|runtime-node|host-metrics|bunyan|pino|winston)$/;

/**
 * The packages of the stock instrumentations, which are also their scopes.
 * @param {string} folder the side folder
 */
function stockPackages(folder) {
  const names = readdirSync(path.join(folder, "node_modules", "@opentelemetry"));
  return names.filter((name) => name.startsWith("instrumentation-")).map((name) => `@opentelemetry/${name}`);
}

/**
 * @param {NodeJS.Require} load
 * @param {string[]} packages
 * @param {Record<string, unknown>} options by package
 * @returns {any[]}
 */
function makeInstrumentations(load, packages, options) {
  return packages.flatMap((name) => {
    const exported = UNWANTED.test(name) ? {} : load(name);
    const classes = Object.keys(exported).filter((key) => key.endsWith("Instrumentation"));
    return classes.flatMap((key) => attempt(() => new exported[key](options[name] ?? {})) ?? []);
  });
}

/**
 * @param {NodeJS.Require} load
 * @param {{ instrumentations: unknown[], service: string, sampler: unknown, spanProcessors: unknown[], propagator?: unknown }} parts
 */
function startTracing(load, { instrumentations, service, sampler, spanProcessors, propagator }) {
  const { context, propagation, trace } = load("@opentelemetry/api");
  const { CompositePropagator, W3CBaggagePropagator, W3CTraceContextPropagator } = load("@opentelemetry/core");
  const { AsyncLocalStorageContextManager } = load("@opentelemetry/context-async-hooks");
  const { detectResources, envDetector, resourceFromAttributes } = load("@opentelemetry/resources");
  const { TracerProvider } = load("@opentelemetry/sdk-trace");

  load("@opentelemetry/instrumentation").registerInstrumentations({ instrumentations });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const propagators = [new W3CTraceContextPropagator(), new W3CBaggagePropagator()];
  propagation.setGlobalPropagator(propagator ?? new CompositePropagator({ propagators }));
  const named = resourceFromAttributes({ "service.name": service, "telemetry.sdk.language": "nodejs" });
  const resource = detectResources({ detectors: [envDetector] }).merge(named);
  trace.setGlobalTracerProvider(new TracerProvider({ sampler, resource, spanProcessors }));
}

module.exports = { makeInstrumentations, startTracing, stockPackages };
