// Posts reports, within limits. The extension sees each request, and relays its body to the tab's session.

import { fetch, ignore, later, now } from "./guard.js";

const MOST_BYTES = 250_000;
const KEEPALIVE_BYTES = 30_000; // a page has 64 KB of these in flight, and its own beacons need some
const MOST_A_MINUTE = 240;
const MOST_FAILURES = 3;
const CLAIM_MS = 50;
const MOST_CLAIMS = 500;

const tag = /** @type {HTMLScriptElement | null} */ (document.currentScript);
export const ownUrl = tag?.src ?? "";
export const options = tag?.dataset ?? {};
const isInjected = ownUrl.split("?")[0].endsWith("/_tabmate/page.js");
if (isInjected) tag?.remove(); // a framework that hydrates the whole document expects only what its server wrote

/** @type {Set<string>} */
const claimed = new Set();
/** @type {object[]} */
const unsent = [];
/** @type {Set<Promise<void>>} */
const inFlight = new Set();
let [minute, sentThisMinute, failures] = [0, 0, 0];

function maySend() {
  const thisMinute = Math.floor(now() / 60_000);
  if (thisMinute !== minute) [minute, sentThisMinute, failures] = [thisMinute, 0, 0];
  return failures < MOST_FAILURES && ++sentThisMinute <= MOST_A_MINUTE;
}

/** Text that was cut to a length may end in half a character. @type {(name: string, value: any) => unknown} */
const tidy = (_, value) =>
  typeof value === "string"
    ? value.replace(/\p{Surrogate}/gu, "")
    : typeof value === "number"
      ? Math.round(Math.max(value, 0) * 1000) / 1000
      : value;

/** Sends this, with the trace ids that are still to be claimed. @param {object} part */
export function send(part) {
  if (!maySend()) return;
  const service = options.service?.slice(0, 200);
  const report = { tabmate_page: 1, is_injected: isInjected, service, traces: unsent.splice(0, MOST_CLAIMS), ...part };
  const body = JSON.stringify(report, tidy);
  const { size } = new Blob([body]);
  if (size > MOST_BYTES) return;
  const request = fetch(new URL(isInjected ? "page" : "_tabmate/page", ownUrl), {
    method: "POST",
    body,
    mode: "no-cors",
    credentials: "same-origin",
    referrerPolicy: "origin", // the page's address has query values, and with no referrer there is no Origin either
    keepalive: size < KEEPALIVE_BYTES,
  }).then(
    (response) => response.text().then(ignore, ignore),
    () => void failures++,
  );
  inFlight.add(request);
  request.then(() => inFlight.delete(request));
}

/** Says that a trace is this tab's. @type {(kind: "page" | "call" | "other" | "action", trace: string, span?: string) => void} */
export function claim(kind, trace, span) {
  if (claimed.has(trace)) return;
  if (claimed.size > 10 * MOST_CLAIMS) claimed.clear();
  claimed.add(trace);
  if (unsent.length < MOST_CLAIMS && unsent.push({ trace, span, kind }) === 1) later(CLAIM_MS, sendClaims);
}

export function sendClaims() {
  if (unsent.length) send({});
}

export const allSent = () => Promise.all(inFlight);
