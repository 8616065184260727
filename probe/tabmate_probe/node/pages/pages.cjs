// What a real browser gets from any `http` or `https` server: the page script, and the trace ids of its requests.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const { unlinkSync } = require("node:fs");
const { answer, isOwn } = require("./own-paths.cjs");
const { Visit } = require("./visit.cjs");

/** What a process knows of the app's pages. */
class Pages {
  haveScript = false; // the last one did
  redirects = process.pid;
  relay;
  #notice;
  /** @type {WeakMap<object, Visit>} by their responses */
  #visits = new WeakMap();
  #guarded = new WeakSet();

  /** @param {Pick<Plan, "page_relay" | "page_notice">} plan */
  constructor(plan) {
    this.relay = plan.page_relay;
    this.#notice = plan.page_notice;
    // Node publishes this before any listener or instrumentation hears of the request.
    subscribe("http.server.request.start", (/** @type {any} */ { request, response, server }) => {
      if (isOwn(request)) {
        this.#guard(server);
      } else if ("sec-fetch-dest" in request.headers || "upgrade-insecure-requests" in request.headers) {
        this.#visits.set(response, new Visit(this, request, response));
      }
    });
  }

  /**
   * The `responseHook` of the stock instrumentation. A framework's notes the route in the context, as it finds it.
   * @param {NodeJS.Require} load
   * @returns {(span: Span, response: object) => void}
   */
  spanHook(load) {
    const [{ context }, { getRPCMetadata }] = [load("@opentelemetry/api"), load("@opentelemetry/core")];
    return (span, response) => {
      const visit = this.#visits.get(response);
      if (!visit) return;
      const found = getRPCMetadata(context.active());
      visit.traced = { span, route: () => found?.route ?? span.attributes["http.route"] };
    };
  }

  /**
   * The process that deletes the file says it, so neither a second worker nor a restart says it again.
   * @param {string} obstacle
   */
  tellOnce(obstacle) {
    try {
      unlinkSync(this.#notice);
    } catch {
      return;
    }
    process.stderr.write(`tabmate: Pages are sent without the page script, as ${obstacle}.\n`);
  }

  /**
   * On the server itself, and so outside every instrumentation of its class.
   * @param {any} server
   */
  #guard(server) {
    if (this.#guarded.has(server)) return;
    this.#guarded.add(server);
    const { emit } = server;
    server.emit = (/** @type {any[]} */ ...args) => {
      const [event, request, response] = args;
      if (event !== "request" || !isOwn(request)) return emit.apply(server, args);
      answer(this, request, response).catch(() => response.destroy());
      return true;
    };
  }
}

module.exports = { Pages };
