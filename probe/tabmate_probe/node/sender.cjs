// A span processor that sends to Tabmate. A failure is silent: the command has said, once, if Tabmate is not there.
//
// The stock one loses its last batch to `process.exit()`, which test runners call, and its handler of SIGTERM keeps
// the process alive. Here nothing keeps it alive, and the last batches are sent by a child process, since an exiting
// one can no longer wait.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const { spawnSync } = require("node:child_process");
const { Socket } = require("node:net");
const { setTimeout: sleep } = require("node:timers/promises");

const DELAY_MS = 200;
const AT_ONCE_MS = 10; // Playwright ends its `webServer` with SIGKILL, soon after the last response
const TIMEOUT_MS = 10_000;
const EXIT_MS = 2500;
const LONGEST_PAUSE_MS = 30_000;
const BATCH = 1024;
const CAPACITY = 100_000;
const TRY_AGAIN = [0, 429, 502, 503, 504];
const DROPPED = "tabmate.dropped_spans"; // on the resource: how many this process has lost so far

// Taken now, since a test or an instrumentation may replace them.
const { connect } = Socket.prototype;
const { lookup } = require("node:dns");
const { uptime } = process;

class Sender {
  #endpoint;
  #serialize;
  #delay;
  /** @type {Span[]} */
  #waiting = [];
  /** @type {Span[]} */
  #unconfirmed = [];
  #dropped = 0;
  #droppedAndTold = 0;
  #isSending = false;
  #notBefore = 0; // by `uptime`, when the gateway has asked for a pause
  // Called outside the request whose span has ended, which would otherwise be kept for as long as the sending takes.
  #sendSoon = AsyncResource.bind(() => void this.#sendAll());

  /**
   * @param {string} endpoint
   * @param {(spans: Span[], resource: Record<string, unknown>) => Uint8Array} encode adds to the resource what it is given
   * @param {{ atOnce?: boolean }} options
   */
  constructor(endpoint, encode, { atOnce } = {}) {
    this.#delay = atOnce ? AT_ONCE_MS : DELAY_MS;
    this.#endpoint = endpoint;
    /** @type {(spans: Span[]) => Uint8Array} */
    this.#serialize = (spans) => encode(spans, this.#dropped ? { [DROPPED]: this.#dropped } : {});

    process.on("exit", () => this.#sendBeforeExit());
    for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) {
      process.prependOnceListener(signal, () => {
        this.#sendBeforeExit();
        if (!process.listenerCount(signal)) process.kill(process.pid, signal);
      });
    }
  }

  onStart() {}

  /** @param {Span} span */
  onEnd(span) {
    if (this.#waiting.length >= CAPACITY) this.#dropped += this.#waiting.splice(0, BATCH).length;
    this.#waiting.push(span);
    if (!this.#isSending) this.#sendSoon();
  }

  async forceFlush() {}

  async shutdown() {}

  get #hasNews() {
    return this.#waiting.length > 0 || this.#dropped > this.#droppedAndTold;
  }

  async #sendAll() {
    this.#isSending = true;
    let pause = this.#delay;
    let failures = 0;
    while (this.#hasNews) {
      await sleep(pause, undefined, { ref: false });
      const { status, retryAfterMs } = await this.#sendBatch();
      this.#notBefore = TRY_AGAIN.includes(status) ? uptime() * 1000 + retryAfterMs : 0;
      failures = TRY_AGAIN.includes(status) ? failures + 1 : 0;
      if (failures) pause = Math.min(retryAfterMs || DELAY_MS * 2 ** Math.min(failures, 4), LONGEST_PAUSE_MS);
      else pause = this.#waiting.length >= BATCH ? 0 : this.#delay;
    }
    this.#isSending = false;
  }

  async #sendBatch() {
    const dropped = this.#dropped;
    this.#unconfirmed = this.#waiting.splice(0, BATCH);
    let answer = { status: 400, retryAfterMs: 0 };
    try {
      answer = await post(this.#endpoint, this.#serialize(this.#unconfirmed), { keepsAlive: false });
    } catch {
      // The batch cannot be serialized, and is counted as dropped.
    }
    const batch = this.#unconfirmed.splice(0);
    if (TRY_AGAIN.includes(answer.status)) {
      this.#waiting.unshift(...batch);
    } else {
      this.#droppedAndTold = dropped;
      if (answer.status >= 300) this.#dropped += batch.length;
    }
    return answer;
  }

  // Tabmate counts a span once, however often it is sent.
  #sendBeforeExit() {
    if (!this.#hasNews && !this.#unconfirmed.length) return;
    const spans = [...this.#unconfirmed.splice(0), ...this.#waiting.splice(0)];
    const lines = [];
    do lines.push(this.#serialize(spans.splice(0, BATCH)), Buffer.from("\n"));
    while (spans.length);
    this.#droppedAndTold = this.#dropped;
    const options = { env: { ...process.env, NODE_OPTIONS: "" }, input: Buffer.concat(lines), timeout: EXIT_MS };
    const pause = Math.max(0, this.#notBefore - uptime() * 1000);
    if (pause < EXIT_MS) spawnSync(process.execPath, [__filename, this.#endpoint, String(pause)], options);
  }
}

/**
 * Plain HTTP: the command's relay holds any key, and speaks TLS. Not with `fetch` or `http`, which tests intercept,
 * the app's own OpenTelemetry traces, and a gateway that never answers would keep alive.
 * @param {string} endpoint
 * @param {Uint8Array} body
 * @param {{keepsAlive: boolean}} options
 * @returns {Promise<{status: number, retryAfterMs: number}>} a status of 0 if there was no answer
 */
function post(endpoint, body, { keepsAlive }) {
  const url = new URL(endpoint);
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const head = [`POST ${url.pathname} HTTP/1.1`, `Host: ${url.host}`, "Connection: close"];
  head.push("Content-Type: application/json", `Content-Length: ${body.length}`, "\r\n");
  return new Promise((resolve) => {
    let answer = "";
    const socket = new Socket();
    socket.setTimeout(TIMEOUT_MS, () => socket.destroy());
    socket.on("error", () => {});
    socket.on("data", (part) => (answer += part).includes("\r\n\r\n") && socket.destroy());
    socket.on("close", () => {
      const status = Number(/^HTTP\/\S+ (\d+)/.exec(answer)?.[1] ?? 0);
      resolve({ status, retryAfterMs: 1000 * Number(/^retry-after: *(\d+)\r/im.exec(answer)?.[1] ?? 0) });
    });
    Reflect.apply(connect, socket, [{ host, port: Number(url.port || 80), autoSelectFamily: true, lookup }]);
    if (!keepsAlive) socket.unref();
    socket.write(Buffer.concat([Buffer.from(head.join("\r\n")), body]));
  });
}

/**
 * The child process. Its parent ends it when the time is up.
 * @param {string} endpoint
 * @param {number} pauseMs
 */
async function sendStandardInput(endpoint, pauseMs) {
  await sleep(pauseMs);
  for (const line of (await require("node:stream/consumers").text(process.stdin)).trim().split("\n")) {
    for (;;) {
      const { status, retryAfterMs } = await post(endpoint, Buffer.from(line), { keepsAlive: true });
      if (!TRY_AGAIN.includes(status)) break;
      if (!retryAfterMs || retryAfterMs > EXIT_MS) return;
      await sleep(retryAfterMs);
    }
  }
}

if (require.main === module) sendStandardInput(process.argv[2], Number(process.argv[3]));

module.exports = { Sender };
