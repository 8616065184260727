// A span processor that sends to Tabmate.
//
// The stock one loses its last batch to `process.exit()`, which test runners call, and its handler of SIGTERM keeps
// the process alive. Here the last batch is sent by a child process, since an exiting one can no longer wait.
"use strict";

const { spawnSync } = require("node:child_process");

const DELAY_MS = 200;
const TIMEOUT_MS = 10_000;
const BATCH = 1024;

class Sender {
  #plan;
  #serialize;
  #untraced;
  #waiting = [];
  #unconfirmed = new Set();

  constructor(plan, load) {
    const { context, ROOT_CONTEXT } = load("@opentelemetry/api");
    const { suppressTracing } = load("@opentelemetry/core");
    const { JsonTraceSerializer } = load("@opentelemetry/otlp-transformer");
    this.#plan = plan;
    this.#serialize = (spans) => JsonTraceSerializer.serializeRequest(spans);
    this.#untraced = (action) => context.with(suppressTracing(ROOT_CONTEXT), action);

    setInterval(() => this.forceFlush(), DELAY_MS).unref();
    process.on("exit", () => this.#sendBeforeExit());
    for (const signal of ["SIGINT", "SIGTERM"]) {
      process.prependOnceListener(signal, () => {
        this.#sendBeforeExit();
        if (!process.listenerCount(signal)) process.kill(process.pid, signal);
      });
    }
  }

  onStart() {}

  onEnd(span) {
    this.#waiting.push(span);
    if (this.#waiting.length >= BATCH) this.forceFlush();
  }

  async forceFlush() {
    const batch = this.#waiting.splice(0);
    if (!batch.length) return;
    this.#unconfirmed.add(batch);
    try {
      await this.#untraced(() => post(this.#plan, this.#serialize(batch)));
    } catch {
      // The command has said, once, if Tabmate is not there.
    }
    this.#unconfirmed.delete(batch);
  }

  shutdown() {
    return this.forceFlush();
  }

  // Tabmate counts a span once, however often it is sent.
  #sendBeforeExit() {
    const spans = [...this.#unconfirmed, this.#waiting.splice(0)].flat();
    if (!spans.length) return;
    const env = { ...process.env, NODE_OPTIONS: "", TABMATE_PROBE: JSON.stringify(this.#plan) };
    spawnSync(process.execPath, [__filename], { env, input: this.#serialize(spans), timeout: TIMEOUT_MS });
  }
}

// Taken now, since a test may replace it.
const { fetch } = globalThis;

async function post({ endpoint, token }, body) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(endpoint, { method: "POST", headers, body, signal: AbortSignal.timeout(TIMEOUT_MS) });
  await response.arrayBuffer();
}

if (require.main === module) {
  require("node:stream/consumers")
    .buffer(process.stdin)
    .then((body) => post(JSON.parse(process.env.TABMATE_PROBE), body));
}

module.exports = { Sender };
