// Vite and Next compile a page's modules as they are asked for. That is slow, and no fault of the app's.
"use strict";

let isVite = false;

/** @param {import("node:http").IncomingMessage} request */
function isForDevelopmentServer({ url = "", headers }) {
  isVite ||= url.endsWith("/@vite/client"); // the first module of each of its pages
  const isCode = ["script", "style", "worker"].includes(String(headers["sec-fetch-dest"]));
  return isCode && (isVite || url.includes("/_next/static/"));
}

module.exports = { isForDevelopmentServer };
