// `tabmate trace` has Node load this before the app: the stock auto-instrumentation, call sites, and an exporter.
"use strict";

const { createRequire, register } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { isMainThread } = require("node:worker_threads");
const { CallSites } = require("./call-sites.cjs");
const { Sender } = require("./sender.cjs");

// These only start the app.
const LAUNCHER = /^(npm|npx|yarn|pnpm|corepack|nodemon)(-cli)?(\.[cm]?js)?$/;
// Spans for each socket and look-up, and metrics and logs, say nothing that Tabmate reads.
const UNWANTED = ["dns", "net", "fs", "runtime-node", "host-metrics", "bunyan", "pino", "winston"];

function start(plan) {
  const load = createRequire(path.join(plan.node_folder, "index.js"));
  const { NodeSDK, resources } = load("@opentelemetry/sdk-node");
  const { getNodeAutoInstrumentations } = load("@opentelemetry/auto-instrumentations-node");
  const options = UNWANTED.map((name) => [`@opentelemetry/instrumentation-${name}`, { enabled: false }]);
  const instrumentations = getNodeAutoInstrumentations(Object.fromEntries(options));

  // `import` does not pass through the hook on `require`.
  const include = instrumentations.flatMap((one) => one.getModuleDefinitions?.() ?? []).map((module) => module.name);
  register?.(pathToFileURL(load.resolve("@opentelemetry/instrumentation/hook.mjs")), { data: { include } });

  new NodeSDK({
    instrumentations,
    serviceName: process.env.OTEL_SERVICE_NAME || plan.service,
    resourceDetectors: [resources.envDetector], // those of clouds call out
    spanProcessors: [new CallSites(plan.root, load), new Sender(plan, load)],
    metricReaders: [],
    logRecordProcessors: [],
  }).start();
}

if (isMainThread && process.env.TABMATE_PROBE && !LAUNCHER.test(path.basename(process.argv[1] ?? ""))) {
  try {
    start(JSON.parse(process.env.TABMATE_PROBE));
  } catch (error) {
    console.error(`tabmate: tracing could not start (${String(error).split("\n")[0]}). The app goes on without it.`);
  }
}
