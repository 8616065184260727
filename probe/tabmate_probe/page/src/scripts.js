// The page's own scripts and styles: their text, for source maps, and their digests, which show a change of code.

import { fetch, listen, observe } from "./guard.js";
import { ownUrl } from "./sending.js";

const MOST_SCRIPTS = 299;
const LIBRARY =
  /(^|\/)(node_modules|bower_components|vendors?|\.vite|@vite|@react-refresh)([/.-]|$)|\.min\.js$|\/jquery[^/]*$/;
const CODE_FILE = /\.([cm]?[jt]sx?|vue|svelte|s?css)$/;

/** The latest address of each path. @type {Map<string, string>} */
const loaded = new Map();
/** @type {Map<string, Promise<unknown>>} */
const reading = new Map();
/** By address. @type {Map<string, string>} */
const digests = new Map();

/** FNV-1a. @param {string} text */
export function digest(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(16);
}

/** @param {string} path */
export const isLibraryPath = (path) => LIBRARY.test(path);

/** A development server often has a port of its own. @param {URL} url */
export const isOwnHost = ({ hostname }) =>
  hostname === location.hostname || /^(localhost|127\.0\.0\.1|\[::1\])$/.test(hostname);

/** Whether the page may fetch it with no error in the console. @param {URL} url */
function mayRead({ origin }) {
  const withCors = [...document.scripts].filter((tag) => tag.src && (tag.type === "module" || tag.crossOrigin));
  return origin === location.origin || withCors.some((tag) => new URL(tag.src).origin === origin);
}

/**
 * By default from the browser's cache, which has the version that is running. Empty if it cannot be read.
 * @type {(url: string, cache?: RequestCache) => Promise<string>}
 */
export async function textAt(url, cache = "force-cache") {
  try {
    if (!mayRead(new URL(url))) return "";
    const response = await fetch(url, { cache, referrerPolicy: "origin" });
    return response.ok ? await response.text() : "";
  } catch {
    return "";
  }
}

/** Its name in a report. @param {string} url */
export function pathOf(url) {
  const parsed = new URL(url);
  return ((isOwnHost(parsed) ? "" : parsed.origin) + parsed.pathname).slice(0, 1000);
}

/** Text and figures in an inline script are often the request's data, and no change of code. */
function inlineDigest() {
  const scripts = [...document.scripts].filter((tag) => !tag.src && /^(|module|.*javascript)$/.test(tag.type));
  const code = scripts.map((tag) =>
    tag.text.replace(/"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\d\s,.:[\]{}]|true|false|null/g, ""),
  );
  return digest([...new Set(code)].join());
}

export const INLINE = "inline";

/** Inline scripts are given by their digest, since only this page can read them. */
export const scriptUrls = () => [`${INLINE}:${inlineDigest()}`, ...loaded.values()];

/** @param {string[]} urls */
export function knownDigestsOf(urls) {
  const known = urls.map((url) => (url.startsWith(INLINE) ? url.split(":") : [pathOf(url), digests.get(url)]));
  return Object.fromEntries(known.filter(([, digest]) => digest));
}

/** @param {string[]} urls */
export async function digestsOf(urls) {
  for (const url of urls) {
    if (url.startsWith(INLINE) || reading.has(url)) continue;
    reading.set(
      url,
      textAt(url).then((text) => text && digests.set(url, digest(text))),
    );
  }
  await Promise.all(urls.map((url) => reading.get(url)));
  return knownDigestsOf(urls);
}

export function watchScripts() {
  observe("resource", (/** @type {PerformanceResourceTiming} */ { name, initiatorType, responseStatus }) => {
    const url = new URL(name);
    if (!/^(script|link|css|other)$/.test(initiatorType) || responseStatus >= 400 || name === ownUrl) return;
    if (!CODE_FILE.test(url.pathname) || isLibraryPath(url.pathname) || !isOwnHost(url)) return;
    if (loaded.size < MOST_SCRIPTS || loaded.has(url.pathname)) loaded.set(url.pathname, name);
  });
  // Now, and not when an action ends, as the page may be left first.
  listen(window, "pageshow", () => digestsOf([...loaded.values()]));
}
