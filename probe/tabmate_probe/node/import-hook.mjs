// Runs in Node's thread for `import`, and hands each of the app's modules to `loaded-code.cjs` as it is loaded.

import { readSource } from "./loaded-code.cjs";

/** @type {import("node:worker_threads").MessagePort} */
let port;

/** @param {import("node:worker_threads").MessagePort} data */
export function initialize(data) {
  port = data;
}

/** @type {import("node:module").LoadHook} */
export function load(url, context, next) {
  const source = readSource(url);
  if (source) port.postMessage(source);
  return next(url, context);
}
