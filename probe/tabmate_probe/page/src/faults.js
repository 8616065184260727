// Uncaught errors and rejections, and resources that did not load.

import { current, isLeaving, open, prolong } from "./actions.js";
import { isExtension, placeOf, placesIn } from "./frames.js";
import { fetch, ignore, listen, now, observe } from "./guard.js";
import { address, withoutValues } from "./privacy.js";
import { pathOf } from "./scripts.js";

const [MOST_ERRORS, MOST_BROKEN, MOST_LOADED] = [10, 20, 100];
const QUOTED_JSON = /(\.{3})?".*"(\.{3})?(?= is not valid JSON)/s;
const UNUSED_LINK = /prefetch|preload|prerender|icon|manifest/;

/** The latest status of each resource that failed. @type {Map<string, number>} */
const statuses = new Map();
/** An element's event may come before its resource's timing. @type {Map<string, {status?: number}>} */
const withoutStatus = new Map();

/** @param {string} url */
const isOwn = (url) => url.startsWith(`${location.origin}/`);

/** @type {(thrown: any, thrownAt: Place[], is_rejection: boolean) => void} */
function uncaught(thrown, thrownAt, is_rejection) {
  const stack = placesIn(thrown?.stack);
  const places = stack.length ? stack : thrownAt;
  if (isExtension(places[0]?.url ?? "") || isExtension(thrownAt[0]?.url ?? "")) return;
  if (thrown?.name === "AbortError" || thrown?.name === "CanceledError" || isLeaving()) return;
  // With no place, it may be of any script: an extension's, another origin's, or one typed in the console.
  if (!places.length && !(is_rejection && (typeof thrown === "string" || thrown instanceof Error))) return;
  const action = current();
  const type = withoutValues(String(thrown?.name ?? (is_rejection ? "UnhandledRejection" : "Error")), 200);
  const text = typeof thrown === "string" ? thrown : thrown?.message;
  // The browser quotes what it could not parse, which may be a response.
  const message = typeof text === "string" ? withoutValues(text.replace(QUOTED_JSON, '"?"'), 500) : "";
  const isRepeat = action.errors.some(
    (one) => one.type === type && JSON.stringify(one.places) === JSON.stringify(places),
  );
  if (isRepeat || action.errors.length >= MOST_ERRORS) return;
  action.errors.push({ start: now() - action.began, type, message, places, is_rejection });
  prolong(action);
}

/** @type {(element: string, url: string, is_handled: boolean) => void} */
function broke(element, url, is_handled) {
  if (!/^https?:/.test(url) || isLeaving()) return;
  const action = current();
  const one = { start: now() - action.began, element, address: address(url), status: statuses.get(url), is_handled };
  if (action.broken.length >= MOST_BROKEN || action.broken.some((other) => other.address === one.address)) return;
  action.broken.push(one);
  withoutStatus.set(url, one);
  // Under `nosniff` the browser refuses an error page as a script or a style sheet, and then hides its status.
  if (!one.status && /link|script/.test(element) && isOwn(url))
    action.waitsFor.push(fetch(url).then(({ ok, status }) => ok || (one.status = status), ignore));
  prolong(action);
}

/** @param {HTMLElement & {currentSrc?: string, src?: string, href?: string}} element */
function failedToLoad(element) {
  const isUsed =
    element.localName === "link" ? !UNUSED_LINK.test(element.getAttribute("rel") ?? "") : element.getAttribute("src");
  const url = element.currentSrc || element.src || element.href;
  // A player tries each of its sources in turn.
  if (isUsed && typeof url === "string" && element.localName !== "source")
    broke(element.localName, url, !!element.onerror);
}

/** It shows that a missing file has been added. @param {string} url */
function loadedWell(url) {
  const loaded = open()?.loaded;
  if (loaded && loaded.length < MOST_LOADED && isOwn(url)) loaded.push(pathOf(address(url)));
}

export function watchFaults() {
  listen(window, "error", (/** @type {ErrorEvent} */ event) => {
    if (event.target instanceof HTMLElement) return failedToLoad(event.target);
    const { error, filename, lineno, colno } = event;
    // With no error, it is a notice of the browser's, such as ResizeObserver's.
    const at =
      /^[a-z-]+:\/\//.test(filename) && lineno ? [placeOf(filename, "", { line: lineno, column: colno - 1 })] : [];
    if (error != null) uncaught(error, at, false);
  });
  listen(window, "unhandledrejection", (event) => uncaught(event.reason, [], true));
  observe("resource", (/** @type {PerformanceResourceTiming} */ { name, initiatorType, responseStatus }) => {
    if (!responseStatus || /^(fetch|xmlhttprequest|beacon)$/.test(initiatorType)) return;
    if (responseStatus < 400) return loadedWell(name);
    statuses.set(name, responseStatus);
    Object.assign(withoutStatus.get(name) ?? {}, { status: responseStatus });
    if (initiatorType === "css") broke("css", name, false); // these have no element to fire an event
  });
}
