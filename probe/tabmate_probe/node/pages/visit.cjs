// One request of a real browser's, and what is added to its response. As `auto/pages/visit.py`.
//
// The response's methods are replaced before the app gets it, so its own compression and caches wrap these.
"use strict";

const { Document, MARK, mayBeDocument, revalidated, valueOf } = require("./document.cjs");
const { REPORTS, SCRIPT } = require("./policy.cjs");

const CLAIMS = "tabmate.page.claims";
const COOKIE = "tabmate-redirect-";
const COOKIE_NAMES = 32; // few, since a browser that has too many cookies drops the app's
const REDIRECTS = [301, 302, 303, 307, 308];

class Visit {
  /** @type {{ span: any, route: () => unknown } | undefined} */
  traced;
  #pages;
  #request;
  #response;
  #isNavigation;
  #hasTaggedCopy;
  #hasBegun = false;
  /** @type {Document | undefined} */
  #document;
  #own;

  /**
   * @param {import("./pages.cjs").Pages} pages
   * @param {import("node:http").IncomingMessage} request
   * @param {any} response
   */
  constructor(pages, request, response) {
    this.#pages = pages;
    this.#request = request;
    this.#response = response;
    const { headers, method = "" } = request;
    const destination = String(headers["sec-fetch-dest"] ?? "document");
    this.#isNavigation = ["document", "iframe", "frame"].includes(destination) && ["GET", "POST"].includes(method);
    this.#hasTaggedCopy = Boolean(headers["if-none-match"]?.includes(MARK));
    // Node's own. Next.js, for one, has `setHeader` do nothing once the headers seem to be sent.
    const { writeHead, write, end, flushHeaders, setHeader, removeHeader } = response;
    this.#own = { writeHead, write, end, setHeader, removeHeader };
    replace(response, { writeHead: (/** @type {any[]} */ ...args) => this.#writeHead(args) });
    if (!this.#isNavigation) return;

    if (method === "GET") {
      // Only a copy with the tag counts as fresh.
      if (this.#hasTaggedCopy) headers["if-none-match"] = headers["if-none-match"]?.replaceAll(MARK, "");
      else delete headers["if-none-match"];
      delete headers["if-modified-since"];
    }
    replace(response, {
      write: (/** @type {any[]} */ ...args) => this.#write(args, false),
      end: (/** @type {any[]} */ ...args) => this.#write(args, true),
      flushHeaders: () => void (this.#holds() || flushHeaders.call(response)),
    });
  }

  /** @param {any[]} args */
  #writeHead(args) {
    const response = this.#response;
    if (this.#document) return response;
    if (response.headersSent) return this.#own.writeHead.apply(response, args);
    const [status, reason, given] = typeof args[1] === "string" ? args : [args[0], undefined, args[2] ?? args[1]];
    setAll(response, given);
    const headers = response.getHeaders();
    const begin = (/** @type {HeaderMap} */ changes) => this.#begin([status, reason], headers, changes);

    if (this.#isNavigation && !this.#hasBegun && mayBeDocument(status, headers)) {
      response.statusCode = status;
      Object.defineProperty(response, "headersSent", { value: true, configurable: true });
      this.#hold(headers, begin);
    } else if (this.#isNavigation && status === 304 && this.#hasTaggedCopy) {
      this.#settle(true, "");
      begin(revalidated(headers));
    } else {
      const isForAPage = this.#isNavigation ? REDIRECTS.includes(status) : this.#isSameOrigin;
      const caching = valueOf(headers, "cache-control").toLowerCase();
      const isShared = /public|s-maxage|max-age=0*[1-9]/.test(caching) && !/private|no-store|no-cache/.test(caching);
      if (isForAPage && this.#pages.haveScript) this.#claim(isShared ? "shared" : "true");
      begin({});
    }
    return response;
  }

  /**
   * @param {HeaderMap} headers
   * @param {(changes: HeaderMap) => void} begin
   */
  #hold(headers, begin) {
    const [request, response, own] = [this.#request, this.#response, this.#own];
    const origin = `${"encrypted" in request.socket ? "https" : "http"}://${request.headers.host}`;
    const mayGzip = Boolean(request.headers["accept-encoding"]?.includes("gzip"));
    /** @type {Wire} */
    const wire = {
      begin,
      send(piece, isLast) {
        return isLast ? Boolean(own.end.call(response, piece)) : !piece.length || own.write.call(response, piece);
      },
      settle: (isTagged, obstacle) => this.#settle(isTagged, obstacle),
      destroy: () => !response.destroy(),
    };
    const document = (this.#document = new Document(headers, { origin, mayGzip }, wire));
    response.once("close", () => document.abandon());
  }

  /**
   * Whether the body goes through a `Document`. Node would write the headers only once it has the first piece.
   * @param {Buffer} [whole] the body, if it comes in one piece. Node then counts it
   */
  #holds(whole) {
    const response = this.#response;
    if (!response.headersSent && mayBeDocument(response.statusCode, response.getHeaders())) {
      const isFramed = ["content-length", "transfer-encoding", "trailer"].some((name) => response.hasHeader(name));
      if (whole && !isFramed) response.setHeader("Content-Length", whole.length);
      response.writeHead(response.statusCode);
    }
    this.#hasBegun = true;
    return Boolean(this.#document);
  }

  /**
   * @param {any[]} args
   * @param {boolean} isLast
   */
  #write(args, isLast) {
    const response = this.#response;
    const callback = args.find((one) => typeof one === "function");
    const [chunk, encoding] = args.filter((one) => typeof one !== "function");
    const isWritable = typeof chunk === "string" || chunk instanceof Uint8Array || (isLast && !chunk);
    const mayHold = isWritable && (this.#document || mayBeDocument(response.statusCode, response.getHeaders()));
    const body = mayHold ? Buffer.from(chunk || "", encoding ?? undefined) : undefined;
    if (!body || !this.#holds(isLast ? body : undefined)) {
      this.#hasBegun ||= isWritable;
      return this.#own[isLast ? "end" : "write"].apply(response, args);
    }
    if (response.writableEnded) return isLast && response;
    if (callback && isLast) response.once("finish", callback);
    else if (callback) process.nextTick(callback);
    const hasRoom = this.#document?.feed(body, isLast);
    if (isLast) Object.defineProperty(response, "writableEnded", { value: true, configurable: true });
    return isLast ? response : hasRoom;
  }

  /**
   * @param {[number, string | undefined]} status
   * @param {HeaderMap} headers the app's
   * @param {HeaderMap} changes
   */
  #begin(status, headers, changes) {
    const response = this.#response;
    for (const [name, value] of Object.entries({ ...changes, ...this.#timing(status[0], headers) })) {
      if (value === undefined) this.#own.removeHeader.call(response, name);
      else this.#own.setHeader.call(response, name, value);
    }
    this.#own.writeHead.apply(response, status);
    // A cache of the app's reads the headers when the response ends, and must store the app's own.
    replace(response, {
      getHeaders: () => Object.assign(Object.create(null), headers),
      getHeaderNames: () => Object.keys(headers),
      getHeader: (/** @type {string} */ name) => headers[name.toLowerCase()],
      hasHeader: (/** @type {string} */ name) => name.toLowerCase() in headers,
    });
  }

  /**
   * @param {boolean} isTagged
   * @param {string} obstacle
   */
  #settle(isTagged, obstacle) {
    if (obstacle) this.#pages.tellOnce(obstacle);
    if (isTagged || obstacle) this.#pages.haveScript = isTagged;
    if (isTagged) this.#claim("true");
  }

  /**
   * Only localhost and HTTPS are sent `Sec-Fetch-Dest`, and only there can a page read `Server-Timing`.
   * @param {string} value
   */
  #claim(value) {
    if ("sec-fetch-dest" in this.#request.headers) this.traced?.span.setAttribute(CLAIMS, value);
  }

  get #isSameOrigin() {
    return this.#request.headers["sec-fetch-site"] === "same-origin";
  }

  /**
   * @param {number} status
   * @param {HeaderMap} headers
   * @returns {HeaderMap}
   */
  #timing(status, headers) {
    if (!this.traced?.span.isRecording()) return {};
    const { traceId, spanId } = this.traced.span.spanContext();
    const traceparent = `00-${traceId}-${spanId}-01`;
    const route = String(this.traced.route() ?? "")
      .slice(0, 500)
      .replace(/[^ -~]+/g, (text) => Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&"))
      .replace(/["\\]/g, "\\$&");
    /** @type {Record<string, string>} */
    const added = { "server-timing": `traceparent;desc="${traceparent}"${route && `, tabmate-route;desc="${route}"`}` };
    const [allowed, { origin }] = [valueOf(headers, "access-control-allow-origin"), this.#request.headers];
    if (origin && ["*", origin].includes(allowed)) {
      Object.assign(added, { "timing-allow-origin": allowed, "access-control-expose-headers": "Server-Timing" });
    }
    if (REDIRECTS.includes(status) && (this.#isNavigation || this.#isSameOrigin)) {
      // A page never sees a redirect's headers. The script's next request brings this, and the app never gets it.
      const name = `${COOKIE}${this.#pages.redirects++ % COOKIE_NAMES}`;
      const path = this.#isNavigation ? SCRIPT : REPORTS; // the page that is being left reads no more replies
      added["set-cookie"] = `${name}=${traceparent}; Path=${path}; Max-Age=30; HttpOnly; SameSite=Lax`;
    }
    const afterTheApps = Object.entries(added).map(([name, one]) => [name, [headers[name] ?? [], one].flat()]);
    return Object.fromEntries(afterTheApps);
  }
}

/**
 * @param {import("node:http").ServerResponse} response
 * @param {any} given `writeHead`'s headers: an object, a list of pairs, or a list of names and values in turn
 */
function setAll(response, given) {
  const flat = Array.isArray(given) ? given.flat(Array.isArray(given[0]) ? 1 : 0) : Object.entries(given ?? {}).flat();
  const seen = new Set();
  for (let at = 0; at < flat.length; at += 2) {
    const name = String(flat[at]).toLowerCase();
    response[seen.has(name) ? "appendHeader" : "setHeader"](flat[at], flat[at + 1]);
    seen.add(name);
  }
}

/**
 * @param {object} response
 * @param {Record<string, Function>} methods
 */
function replace(response, methods) {
  for (const [name, value] of Object.entries(methods)) {
    Object.defineProperty(response, name, { value, configurable: true, writable: true });
  }
}

module.exports = { COOKIE, Visit };
