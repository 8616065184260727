// Runs in Node's thread for `import`, before Node 25. See `patching.cjs`.

import { withReport } from "./patching.cjs";

/** @type {Omit<Patch, "patch">[]} */
let wanted;

/** @param {typeof wanted} data */
export function initialize(data) {
  wanted = data;
}

/** @type {import("node:module").LoadHook} */
export async function load(url, context, next) {
  return withReport(wanted, url, await next(url, context));
}
