// `tabmate trace` has Node load this before the app: the stock auto-instrumentation, call sites, and an exporter.
"use strict";

const { createRequire, register } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { isMainThread } = require("node:worker_threads");
const { CallSites } = require("./call-sites.cjs");
const { isForDevelopmentServer } = require("./development-servers.cjs");
const { Exporter } = require("./exporter.cjs");
const { Orms } = require("./orms.cjs");
const { OwnTelemetry, loadPrivately } = require("./own-telemetry.cjs");
const { BrowserTests } = require("./pages/browser-tests.cjs");
const { Pages } = require("./pages/pages.cjs");
const { attempt, patchLibraries } = require("./patching.cjs");
const { RequestFacts } = require("./request-facts.cjs");
const { RowLoops } = require("./row-loops.cjs");
const { Scripts } = require("./scripts.cjs");
const { makeInstrumentations, startTracing, stockPackages } = require("./sdk.cjs");
const { Sender } = require("./sender.cjs");

// These only start the app.
const LAUNCHER = /^(npm|npx|yarn|pnpm|corepack|nodemon)(-cli)?(\.[cm]?js)?$/;

/** @param {Plan} plan */
function start(plan) {
  const load = createRequire(path.join(plan.node_folder, "index.js"));
  // Only now, since a Node that was built without the inspector throws.
  const { Session } = require("node:inspector");
  const { Sampler } = require("./sampler.cjs");
  const session = new Session();
  session.connect();
  const scripts = new Scripts(plan.root, load, session);
  const sites = new CallSites(plan.root, load, scripts);
  const loops = new RowLoops(sites, load);
  const facts = new RequestFacts(plan, scripts, loops);
  const settings = Object.fromEntries(facts.options());
  if (plan.page_relay) settings["@opentelemetry/instrumentation-http"].responseHook = new Pages(plan).spanHook(load);
  settings["@opentelemetry/instrumentation-http"].ignoreIncomingRequestHook = isForDevelopmentServer;
  const packages = stockPackages(plan.node_folder);
  const instrumentations = makeInstrumentations(load, packages, settings);
  const modules = instrumentations.flatMap((one) => one.getModuleDefinitions?.() ?? []);
  const browserTests = plan.page_relay && plan.send_at_once ? new BrowserTests(plan).patches() : [];
  patchLibraries([...new Orms(sites, loops, load).patches(), ...browserTests], scripts, instrumentations);
  hookImports(load, [...new Set(modules.map((module) => module.name))]);

  const own = new OwnTelemetry(load, [...packages, ...instrumentations.map((one) => one.instrumentationName)]);
  const exporter = new Exporter(plan, load, own);
  const sender = new Sender(plan.endpoint, exporter.encode.bind(exporter), { atOnce: plan.send_at_once });
  startTracing(load, {
    instrumentations,
    service: process.env.OTEL_SERVICE_NAME || plan.service,
    sampler: own.sampler(),
    spanProcessors: [inOrder([sites, loops, new Sampler(scripts, load, session), facts, exporter]), sender],
    propagator: plan.node_has_sdk ? own.propagator() : undefined,
  });
  if (plan.node_has_sdk) own.copySpans();
}

/**
 * One span processor of these. A fault in one costs its fact, and never a request.
 * @param {{ onStart?(span: Span, context: unknown): void, onEnd(span: Span): void }[]} recorders
 */
function inOrder(recorders) {
  return {
    /** @type {(span: Span, context: unknown) => void} */
    onStart: (span, context) => recorders.forEach((one) => attempt(() => one.onStart?.(span, context))),
    /** @type {(span: Span) => void} */
    onEnd: (span) => recorders.forEach((one) => attempt(() => one.onEnd(span))),
    async forceFlush() {},
    async shutdown() {},
  };
}

/**
 * `import` does not pass through the hook on `require`.
 * @param {NodeJS.Require} load
 * @param {string[]} include
 */
function hookImports(load, include) {
  const hooks = createRequire(load.resolve("@opentelemetry/instrumentation"));
  if (parseInt(process.versions.node) >= 25) {
    // `register` is deprecated there. Before it, requiring an ES module may be refused, or print a warning.
    const inThisThread = hooks("import-in-the-middle/register-hooks.mjs");
    if (inThisThread.supportsSyncHooks()) return inThisThread.register({ include });
  }
  register(pathToFileURL(load.resolve("@opentelemetry/instrumentation/hook.mjs")), { data: { include } });
}

if (isMainThread && process.env.TABMATE_PROBE && !LAUNCHER.test(path.basename(process.argv[1] ?? ""))) {
  try {
    /** @type {Plan} */
    const plan = JSON.parse(process.env.TABMATE_PROBE);
    if (plan.node_has_sdk) loadPrivately(() => start(plan));
    else start(plan);
  } catch (error) {
    console.error(`tabmate: tracing could not start (${String(error).split("\n")[0]}). The app goes on without it.`);
  }
}
