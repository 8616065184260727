// Records the navigation and each `fetch` and `XMLHttpRequest`, and claims the traces that their responses name.

import { actionAsking, actionAt, current, isLeaving, prolong, served } from "./actions.js";
import { placesIn } from "./frames.js";
import { later, listen, now, observe, performance, safely } from "./guard.js";
import { address } from "./privacy.js";
import { digest } from "./scripts.js";
import { claim, send } from "./sending.js";
import { take } from "./tab.js";

const MOST_REQUESTS = 200;
const STACK_DEPTH = 25;
const TRACEPARENT = /^00-([0-9a-f]{32})-([0-9a-f]{16})-/;
const OPERATION = /"(operationName|query|method)":"[^"(]*/; // GraphQL and JSON-RPC have one address for everything
const PREFETCH_HEADERS = ["purpose", "sec-purpose", "x-sec-purpose", "next-router-prefetch"];

/** A number for each different request, which says nothing of its values. @type {Map<string, number>} */
const numbers = new Map();
/** By path. @type {Map<string, string[]>} */
const lastPairs = new Map();
/** @type {Answer | undefined} */
let lastAnswer;

/** @typedef {{name: string, description: string}} Metric */

/** @type {(kind: "page" | "call" | "other", metrics: readonly Metric[]) => Served | undefined} */
function servedBy(kind, metrics) {
  const parents = metrics.map(({ name, description }) => name === "traceparent" && TRACEPARENT.exec(description));
  const named = parents.filter((match) => !!match);
  for (const [, trace, span] of named) claim(kind, trace, span);
  const route = metrics.find(({ name }) => name === "tabmate-route")?.description.slice(0, 1000);
  const last = named.at(-1);
  return last && { trace: last[1], span: last[2], route };
}

/** @type {(header: string) => Metric[]} */
const metricsIn = (header) =>
  Array.from(header.matchAll(/([\w-]+)\s*;\s*desc=(?:"((?:[^"\\]|\\.)*)"|([^\s,;]*))/g), ([, name, quoted, bare]) => ({
    name,
    description: bare ?? quoted.replace(/\\(.)/g, "$1"),
  }));

function callerNow() {
  const limit = Error.stackTraceLimit;
  if (limit) Error.stackTraceLimit = STACK_DEPTH;
  const { stack } = new Error();
  if (limit) Error.stackTraceLimit = limit;
  return JSON.stringify(placesIn(stack));
}

/** @type {(url: string, body: unknown) => string | undefined} */
function valuesOf(url, body) {
  if (body != null && typeof body !== "string" && !(body instanceof URLSearchParams)) return undefined;
  const key = digest(`${url} ${body ?? ""}`);
  if (!numbers.has(key)) numbers.set(key, numbers.size);
  return numbers.get(key)?.toString(16);
}

/** The parameters that had the same values in the last request to this path. @param {URL} url */
function unchangedIn({ pathname, search }) {
  const pairs = search.slice(1).split("&");
  const same = pairs.filter((pair) => pair.includes("=") && lastPairs.get(pathname)?.includes(pair));
  lastPairs.set(pathname, pairs);
  return String(same.map((pair) => pair.split("=")[0])).slice(0, 200);
}

/**
 * Gives the function to call when the request has ended.
 * @type {(method: string, url: string, body: unknown, is_prefetch: boolean) => Ending | undefined}
 */
function record(method, url, body, is_prefetch) {
  const target = new URL(url, document.baseURI);
  if (!/^https?:$/.test(target.protocol) || !/^[a-z-]{1,20}$/i.test(method)) return undefined;
  const caller = callerNow();
  const [action, began] = [actionAsking(lastAnswer, caller), now()];
  const isOfLoop = lastAnswer?.action === action && lastAnswer.caller === caller;
  /** @type {Call} */
  const call = {
    kind: "call",
    method: method.toUpperCase(),
    address: address(target.href).split("#")[0],
    start: began - action.began,
    duration: 0,
    outcome: "pending",
    values: valuesOf(target.href, body),
    operation: valuesOf("", typeof body === "string" ? OPERATION.exec(body)?.[0] : ""),
    unchanged: unchangedIn(target),
    turn: action.turn,
    is_prefetch,
    caller,
  };
  if (action.requests.length < MOST_REQUESTS) action.requests.push(call);
  prolong(action);
  return safely((outcome, status = 0, timing = "") => {
    const ending = { outcome: outcome === "failed" && isLeaving() ? "cancelled" : outcome, status };
    Object.assign(call, ending, { duration: now() - began, served: servedBy("call", metricsIn(timing)) });
    lastAnswer = { action, time: now(), caller, isOfLoop };
    prolong(action);
  });
}

/** @type {(input: RequestInfo | URL, init?: RequestInit) => Ending | undefined} */
function recordFetch(input, init) {
  const request = input instanceof Request ? input : undefined;
  const given = init?.headers ?? request?.headers ?? {};
  const headers = new Headers("next" in given ? {} : given); // an iterator can be read only once
  const isPrefetch = PREFETCH_HEADERS.some((name) => headers.has(name));
  const method = init?.method ?? request?.method ?? "GET";
  const body = init?.body ?? (method === "GET" ? null : request);
  return record(method, request?.url ?? String(input), body, isPrefetch);
}

function wrapFetch() {
  window.fetch = new Proxy(window.fetch, {
    apply(fetch, self, /** @type {Parameters<typeof window.fetch>} */ given) {
      const end = safely(recordFetch)(...given);
      /** @type {Promise<Response>} */
      const response = Reflect.apply(fetch, self, given);
      if (!end) return response;
      const answered = safely((/** @type {Response} */ { status, headers, redirected }) => {
        end("answered", status, headers.get("server-timing") ?? "");
        if (redirected) send({}); // the probe's reply names the traces of redirects, whose headers no page can see
      });
      const wasAborted = safely(() => (given[1]?.signal ?? /** @type {Request} */ (given[0]).signal).aborted);
      // The page gets the new promise. Were it given the first, a rejection that it ignores would count as handled.
      return response.then(
        (answer) => (answered(answer), answer),
        (error) => {
          end(wasAborted() ? "cancelled" : "failed");
          throw error;
        },
      );
    },
  });
}

/** @type {(name: "open" | "send", before: (request: XMLHttpRequest, ...given: any[]) => void) => void} */
function wrapXhr(name, before) {
  XMLHttpRequest.prototype[name] = new Proxy(/** @type {any} */ (XMLHttpRequest.prototype[name]), {
    apply(method, request, given) {
      safely(before)(request, ...given);
      return Reflect.apply(method, request, given);
    },
  });
}

function watchXhr() {
  /** @type {WeakMap<XMLHttpRequest, {method: string, url: string, end?: Ending}>} */
  const opened = new WeakMap();
  wrapXhr("open", (request, method, url) => {
    const before = opened.get(request);
    before?.end?.("cancelled");
    opened.set(request, { method, url: String(url) });
    if (before) return;
    /** @type {Ending} */
    const end = (...outcome) => {
      const call = opened.get(request);
      call?.end?.(...outcome);
      delete call?.end;
    };
    listen(request, "readystatechange", () => {
      if (request.readyState !== XMLHttpRequest.DONE || !request.status) return;
      // Asking for one header by name prints an error, if another origin has not exposed it.
      end("answered", request.status, /^server-timing: (.*)/im.exec(request.getAllResponseHeaders())?.[1]);
    });
    listen(request, "abort", () => end("cancelled"));
    listen(request, "loadend", () => end("failed"));
  });
  wrapXhr("send", (request, body) => {
    const call = opened.get(request);
    if (call) call.end ??= record(call.method, call.url, body, false);
  });
}

/** Its headers then name the trace of an earlier request. @param {PerformanceResourceTiming} entry */
const isCached = (entry) => entry.deliveryType === "cache" && !entry.transferSize;

/** @param {PerformanceResourceTiming} entry */
function resourceLoaded(entry) {
  const isCall = /^(fetch|xmlhttprequest)$/.test(entry.initiatorType);
  const metrics = entry.serverTiming ?? [];
  if (entry.name.includes("/_tabmate/")) {
    const redirects = metrics.flatMap((metric) => servedBy("other", [metric]) ?? []);
    return redirects.length && current().redirects.push(...redirects);
  }
  if (!isCached(entry)) return servedBy(isCall ? "call" : "other", metrics);
  if (!isCall) return;
  const action = actionAt(entry.startTime);
  const start = entry.startTime - action.began;
  const call = action.requests.findLast((one) => one.start <= start + 1 && one.address === address(entry.name));
  if (call) call.isCached = true;
}

function recordNavigation() {
  const [entry] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const [load, path] = [current(), address(entry.name).split("#")[0]];
  /** @type {Call} */
  const call = {
    kind: "document",
    method: take("posted") && !entry.redirectCount ? "POST" : "GET",
    address: path,
    start: entry.requestStart,
    duration: entry.responseStart - entry.requestStart,
    status: entry.responseStatus,
    outcome: "answered",
    served: isCached(entry) ? undefined : servedBy("page", entry.serverTiming ?? []),
  };
  load.requests.push(call);
  Object.assign(served, { path: path.split("?")[0], route: call.served?.route ?? "" });
  // A page that is streamed has not ended yet.
  listen(document, "DOMContentLoaded", () => later(0, () => (call.duration = entry.responseEnd - entry.requestStart)));
}

export function watchRequests() {
  wrapFetch();
  watchXhr();
  observe("resource", resourceLoaded);
  recordNavigation();
}
