// Addresses without their secrets. The route says which parts of a path are values, and otherwise their shape does.
"use strict";

const { maskStatement, startOfSql } = require("./statements.cjs");
const { EMAIL, MASK, SECRET_WORDS, isOpaque, maskSecrets } = require("./text.cjs");

const LONGEST = 2000;
const CATCH_ALL =
  /(?:(?<![\])dw])\*+\w*\}?|\.\+|\/\??\)[*+]|:\w+[*+]|<path:\w+>|:path\}|\.\.\.\w*[\]}]+)[/?$)}]*(?:\\Z)?$/;
const PARAMETER = /[<{([*]|(?<![^/.-]):\w|\\[dw]/;
const SECRET_PARAMETER = new RegExp(String.raw`[<{[:*]\w*?(?:${SECRET_WORDS}|key|code|pin|otp)(?![a-z])`, "i");
const ORIGIN = /^(?:(?:[\w+.-]*:)?\/\/[^/]*|[\w.-]+:\d{1,5}(?=\/|$))/;
const FILE =
  /^(.+)(\.(?:[cm]?js|[jt]sx?|css|map|json|xml|html?|php|aspx?|txt|csv|pdf|zip|wasm|png|jpe?g|gif|svg|ico|webp|avif|woff2?|ttf|otf|mp[34]|webm)(?::\d{1,5}){0,2})$/;
const VERSION = /^v\d{1,2}(?:[a-z]+\d?|(?:\.\d+)*)$/;
// Longer than `oauth2` or `page-3` and with a digit, or long and with more capitals in a row than an acronym has.
const CODE = /^(?:(?=.{7}).*\d|(?=.{20})(?=.*[a-z]).*[A-Z]{6})/;
// A host or a segment that a secret tends to follow, as in hooks.slack.com or /reset/. Only words stay after it.
const BEFORE_A_SECRET =
  /(?:^|[/._-])(?:(?:web)?hooks?|tokens?|key|secret|reset|confirm|verify|activate|invit(?:e|ation)s?|unsubscribe)(?:$|[._-])/;
const PLAIN_WORDS = /^(?:[a-z]{1,14}(?:[-_.][a-z]{1,14})*|\d{1,5}|v\d)$/;

/** @param {string} url */
function withoutQuery(url) {
  return url.split(/[?#]/, 1)[0];
}

/**
 * The address alone: no credentials, query or fragment, no values in its path, and nothing of a `data:` address.
 * @param {string} url
 */
function maskUrl(url, route = "") {
  if (url.startsWith("data:")) return url.slice(0, 100).split(/[;,]/, 1)[0];
  const address = withoutQuery(url).slice(0, LONGEST);
  const origin = ORIGIN.exec(address)?.[0] ?? "";
  return maskSecrets(origin + maskPath(address.slice(origin.length), route, origin));
}

/** @param {string} path */
function maskPath(path, pattern = "", origin = "") {
  const segments = path.split("/");
  const namesASecret = SECRET_PARAMETER.test(pattern);
  const route = !namesASecret && CATCH_ALL.test(pattern) ? "" : pattern; // such a route says nothing of the path
  const declared = route
    .replace(/\\Z|[\\^$?]|(?<=\[\^)\//g, "")
    .replace(/^\/+|\/+$/g, "")
    .split("/");
  // An app that is mounted under a prefix does not have it in its routes.
  const first = declared[0] ? segments.indexOf(declared[0]) : 0;
  const secretsFrom = [origin, ...segments].findIndex((part) => BEFORE_A_SECRET.test(part));
  const masked = segments.map((segment, position) => {
    if (!segment || declared.includes(segment)) return maskGenerated(segment);
    if (!PARAMETER.test(route) || position < first) {
      const isPlain = secretsFrom < 0 || position < secretsFrom || PLAIN_WORDS.test(segment) || FILE.test(segment);
      return isPlain ? maskUndeclared(segment) : MASK;
    }
    return /^-?\d{1,5}$/.test(segment) && !namesASecret ? segment : MASK + (FILE.exec(segment)?.[2] ?? "");
  });
  return masked.join("/");
}

/**
 * A span's name or a route. It may hold the request's path, or be a pattern, which stays.
 * @param {string} whole
 */
function maskSpanName(whole, url = "", route = "") {
  const path = withoutQuery(url).replace(ORIGIN, "");
  let name = whole;
  if (path.length > 1 && !(route && name.endsWith(route))) {
    name = name.replaceAll(path, () => maskPath(path.slice(0, LONGEST), route, ORIGIN.exec(withoutQuery(url))?.[0]));
  }
  name = name.slice(0, LONGEST);
  return maskSecrets(startOfSql(name) === 0 ? maskStatement(name) : name)
    .replace(/(?<=\/)(?<!\/\/)[^/\s?#'"]+/g, (segment) => (PARAMETER.test(segment) ? segment : maskGenerated(segment)))
    .replace(EMAIL, MASK);
}

/**
 * With no route to go by, whatever mixes digits with other characters may be a code.
 * @param {string} segment
 */
function maskUndeclared(segment) {
  const [name] = segment.split(";", 1);
  const isACode = CODE.test(name.replace(/%[\dA-F]{2}/g, "-"));
  return isACode && !FILE.test(name) && !VERSION.test(name) ? MASK : maskGenerated(segment);
}

/** @param {string} segment */
function maskGenerated(segment) {
  if (segment.search(EMAIL) >= 0) return MASK;
  const file = FILE.exec(segment);
  if (file) return file[1].replace(/[^.]+/g, (part) => (isOpaque(part) ? MASK : part)) + file[2];
  const [name] = segment.split(";", 1);
  return isOpaque(name) ? MASK : name + segment.slice(name.length).replace(/=[^;]*/g, `=${MASK}`);
}

module.exports = { maskPath, maskSpanName, maskUrl, withoutQuery };
