// The pages of `browsed.py` in Express, compressed with Brotli, and a cart that has faults.
const compression = require("compression");
const express = require("express");

const PAGE = `<!doctype html><title>Order</title>${"<p>Tea</p>".repeat(200)}`;
const SHARED = { "Access-Control-Allow-Origin": "http://localhost:5173", "Server-Timing": "db;dur=3" };

express()
  .use((request, response, next) => {
    if (request.headers["sec-fetch-dest"]) request.headers["accept-encoding"] = "br, gzip";
    next();
  })
  .use(compression())
  .use(express.static("public"))
  .get("/orders/:number", (request, response) => response.send(PAGE))
  .get("/data", (request, response) => response.set(SHARED).json({}))
  .get("/broken", (request) => request.cart.add())
  .get("/save", (request, response) => response.redirect("/orders/1"))
  .get("/strict", (request, response) => response.set("Content-Security-Policy", "script-src 'nonce-abc'").send(PAGE))
  .listen(process.argv[2], "127.0.0.1");
