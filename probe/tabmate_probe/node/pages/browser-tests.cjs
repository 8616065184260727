// Playwright under `tabmate check`: a page reports its last action before it is closed, and its traces get a test.
"use strict";

const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { ask } = require("./own-paths.cjs");
const { REPORTS } = require("./policy.cjs");

const FLUSH = "window[Symbol.for('tabmate')]?.flush()";
const [FLUSH_MS, PAUSE_MS, MOST_PAUSES] = [8000, 50, 20];
const INJECTED_ACTION = /"is_injected":true,.*"action":\{/;
const TRACE_ID = /(?<=")[0-9a-f]{32}(?=")/g;

class BrowserTests {
  #plan;
  /** @type {any} Playwright's `test`, if its own runner is in use */
  #test;
  /** @type {Map<string, string[]>} by test */
  #traces = new Map();
  /** @type {string[]} A test's own routes may keep them from the app. One that comes twice counts once. */
  #actions = [];
  #unanswered = new Set();
  #followed = new WeakSet();

  /** @param {Plan} plan */
  constructor(plan) {
    this.#plan = plan;
  }

  /** @returns {Patch[]} */
  patches() {
    return [
      { file: /\/playwright-core\/index\.js$/, patch: (playwright) => this.#followLaunches(playwright.chromium) },
      { file: /\/playwright\/test\.js$/, patch: ({ test }) => void (this.#test = test) },
    ];
  }

  /**
   * Playwright exports no class, so each is patched when its first object is seen.
   * @param {any} browserType
   */
  #followLaunches(browserType) {
    const follow = (/** @type {any} */ browser) =>
      this.#patch(browser, {
        newContext: { after: (context) => this.#watch(context) },
        newPage: { after: (page) => this.#watch(page.context()) },
        close: { before: (one) => this.#flush(one.contexts().flatMap((/** @type {any} */ each) => each.pages())) },
      });
    this.#patch(browserType, {
      launch: { after: follow },
      connect: { after: follow },
      launchPersistentContext: { after: (context) => this.#watch(context) },
    });
  }

  /** @param {any} context */
  #watch(context) {
    if (this.#followed.has(context)) return;
    this.#followed.add(context);
    this.#patch(context, { close: { before: (one) => this.#flush(one.pages()) } });
    const follow = (/** @type {any} */ page) => this.#patch(page, { close: { before: (one) => this.#flush([one]) } });
    context.pages().forEach(follow);
    context.on("page", follow);
    context.on("request", (/** @type {any} */ request) => this.#note(request));
    context.on("response", (/** @type {any} */ response) => this.#unanswered.delete(response.request()));
    context.on("requestfailed", (/** @type {any} */ request) => this.#unanswered.delete(request));
  }

  /** @param {any} request */
  #note(request) {
    if (request.url().endsWith(REPORTS)) {
      const [test, body] = [this.#testName(), request.postData() ?? ""];
      if (INJECTED_ACTION.test(body)) this.#actions.push(body);
      this.#traces.set(test, [...(this.#traces.get(test) ?? []), ...(body.match(TRACE_ID) ?? [])]);
    } else if (["fetch", "xhr"].includes(request.resourceType())) {
      this.#unanswered.add(request);
    }
  }

  #testName() {
    try {
      const { file, titlePath } = this.#test.info();
      return [path.relative(this.#plan.root, file), ...titlePath.slice(1)].join(" › ");
    } catch {
      return ""; // no test is running
    }
  }

  /**
   * Requests are given a moment first: a server that is killed in the middle of one would lose its span.
   * @param {any[]} pages
   */
  async #flush(pages) {
    for (let pauses = 0; pages.length && this.#unanswered.size && pauses < MOST_PAUSES; pauses++) await sleep(PAUSE_MS);
    this.#unanswered.clear();
    const frames = pages.flatMap((page) => page.frames()).filter((frame) => frame.url().startsWith("http"));
    const flushed = Promise.allSettled(frames.map((frame) => frame.evaluate(FLUSH)));
    await Promise.race([flushed, sleep(FLUSH_MS, undefined, { ref: false })]);
    for (const body of this.#actions.splice(0)) await ask(`${this.#plan.page_relay}/page`, "POST", Buffer.from(body));
    if (!this.#traces.size) return;
    const body = Buffer.from(JSON.stringify(Object.fromEntries(this.#traces)));
    this.#traces.clear();
    await ask(`${this.#plan.page_relay}/tests`, "POST", body);
  }

  /**
   * @param {object} object
   * @param {Record<string, { before?(object: any): Promise<void>, after?(result: any): void }>} hooks by method
   */
  #patch(object, hooks) {
    const shared = Object.getPrototypeOf(object);
    if (this.#followed.has(shared)) return;
    this.#followed.add(shared);
    for (const [name, { before, after }] of Object.entries(hooks)) {
      const method = shared[name];
      shared[name] = async function (/** @type {unknown[]} */ ...args) {
        if (before) await before(this).catch(() => {});
        const result = await method.apply(this, args);
        after?.(result);
        return result;
      };
    }
  }
}

module.exports = { BrowserTests };
