// The script and its reports, which are passed to the command's relay. The app sees neither. As `own_paths.py`.
"use strict";

const { Socket } = require("node:net");
const { REPORTS, SCRIPT } = require("./policy.cjs");
const { COOKIE } = require("./visit.cjs");

const LONGEST_REPORT = 256 * 1024;
const TIMEOUT_MS = 3000;
const HANDED_OVER = new RegExp(String.raw`\b(${COOKIE}\d\d?)=(00-[0-9a-f]{32}-[0-9a-f]{16}-01)`, "g");

const { connect } = Socket.prototype; // taken now, since a test may replace it

/** @param {import("node:http").IncomingMessage} request */
function isOwn({ url = "" }) {
  return url.startsWith(REPORTS) && [SCRIPT, REPORTS].includes(url.split("?")[0]);
}

/**
 * @param {import("./pages.cjs").Pages} pages
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
async function answer(pages, request, response) {
  /** @type {(status: number, body?: Buffer) => void} */
  const reply = (status, body) => {
    response.statusCode = status;
    response.setHeader("Cache-Control", "no-store").setHeader("Cross-Origin-Resource-Policy", "same-origin").end(body);
  };
  const { headers } = request;
  const method = request.url?.startsWith(SCRIPT) ? "GET" : "POST";
  if (request.method !== method) return response.setHeader("Allow", method) && reply(405);
  if (!isSameOrigin(headers)) return reply(403);
  if (method === "POST" && !headers["content-length"]) return reply(411);
  if (method === "POST" && Number(headers["content-length"]) > LONGEST_REPORT) return reply(413);

  pages.haveScript = true;
  for (const [, name, traceparent] of (headers.cookie ?? "").matchAll(HANDED_OVER)) {
    response.appendHeader("Server-Timing", `traceparent;desc="${traceparent}"`);
    response.appendHeader("Set-Cookie", `${name}=; Path=${method === "GET" ? SCRIPT : REPORTS}; Max-Age=0`);
  }
  if (method === "GET") {
    // An empty one, if the relay is gone, leaves the page without an error.
    const script = await ask(`${pages.relay}/page.js`, method, Buffer.alloc(0));
    return response.setHeader("Content-Type", "text/javascript; charset=utf-8") && reply(200, script);
  }
  const body = Buffer.concat(await request.toArray());
  if (body.includes('"action"')) await ask(`${pages.relay}/page`, method, body); // the rest is for the extension
  return reply(204);
}

/** @param {import("node:http").IncomingHttpHeaders} headers */
function isSameOrigin({ "sec-fetch-site": site, origin, host }) {
  return site ? site === "same-origin" || site === "none" : !origin || origin.split("://")[1] === host;
}

/**
 * The answer's body, or nothing. On a bare socket, as the sender's `post` is.
 * @param {string} address
 * @param {string} method
 * @param {Buffer} body
 * @returns {Promise<Buffer | undefined>}
 */
function ask(address, method, body) {
  const url = new URL(address);
  return new Promise((resolve) => {
    /** @type {Buffer[]} */
    const parts = [];
    const socket = new Socket();
    socket.setTimeout(TIMEOUT_MS, () => socket.destroy());
    socket.on("error", () => {}).on("close", () => resolve(undefined));
    socket.on("data", (part) => parts.push(part));
    socket.on("end", () => {
      const all = Buffer.concat(parts);
      resolve(all.toString("latin1", 9, 12) === "200" ? all.subarray(all.indexOf("\r\n\r\n") + 4) : undefined);
    });
    Reflect.apply(connect, socket, [{ host: url.hostname, port: Number(url.port) }]);
    const head = `${method} ${url.pathname} HTTP/1.0\r\nContent-Length: ${body.length}\r\n\r\n`;
    socket.write(Buffer.concat([Buffer.from(head), body]));
  });
}

module.exports = { answer, ask, isOwn };
