// A span as it may leave the app: only the attributes that Tabmate reads, and keyed digests in place of values.
"use strict";

const { createHmac, randomBytes } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { maskSpanName, maskUrl, withoutQuery } = require("./addresses.cjs");
const { maskMessage, maskStack } = require("./messages.cjs");
const { maskStatement, withItsValues } = require("./statements.cjs");

const STATEMENT = ["db.query.text", "db.statement", "sql.query", "cassandra.query"];
const SYSTEM = ["db.system.name", "db.system", "db.type"];
const ADDRESS = ["url.full", "http.url", "http.target", "url.path", "http.path", "http.uri"];
const ROUTE = ["http.route", "url.template"];
const REDACTED = /=(?:redacted|\*+|\?)(?:&|$)|\?\*$/i;
const CACHED = 512;

/** @typedef {Record<string, any>} Attributes */

/**
 * The key that the command made. A process that cannot read it can still compare its own values.
 * @param {string} file
 */
function readKey(file) {
  try {
    return readFileSync(file);
  } catch {
    return randomBytes(32);
  }
}

// Of a span's attributes it keeps the wanted and the probe's own, whose names begin with `tabmate.`.
class Masker {
  #wanted;
  #key;
  #name = cached(maskSpanName);
  #url = cached(maskUrl);
  #statement = cached((statement, system) => {
    const text = withItsValues(statement);
    return [maskStatement(statement, system), text && this.digest(text)];
  });

  /**
   * @param {string[]} wanted
   * @param {Buffer} key
   */
  constructor(wanted, key) {
    this.#wanted = new Set(wanted);
    this.#key = key;
  }

  /** @param {string} text */
  digest(text) {
    return createHmac("sha256", this.#key).update(text).digest("hex").slice(0, 16);
  }

  /** @param {string} key */
  #isWanted(key) {
    return this.#wanted.has(key) || key.startsWith("tabmate.");
  }

  /**
   * An app's own detectors add its command line, its host and its cloud account.
   * @param {Attributes} attributes
   */
  resource(attributes) {
    return only(attributes, (key) => key === "service.name" || this.#isWanted(key));
  }

  /**
   * @param {string} name
   * @param {Attributes} attributes
   * @returns {[string, Attributes]}
   */
  span(name, attributes) {
    const kept = only(attributes, (key) => this.#isWanted(key));
    const [statement, url, route] = [first(kept, STATEMENT), first(kept, ADDRESS), first(kept, ROUTE)];
    let [maskedName, values] = [this.#name(name, url, route), ""];
    if (route) replace(kept, ROUTE, this.#name(route));
    if (url) {
      // The mark tells the analysis that two addresses which look the same may not be.
      replace(kept, ADDRESS, this.#url(url, route) + (url.includes("?") ? "?*" : ""));
      kept["tabmate.digest.address"] = this.digest(withoutQuery(url));
      const query = !url.includes("?") && attributes["url.query"];
      if (!REDACTED.test(url)) values = this.digest(query ? `${url}?${query}` : url);
    }
    if (statement) {
      const [masked, digest] = this.#statement(statement.slice(0, 16_001), first(kept, SYSTEM).toLowerCase());
      values = digest;
      replace(kept, STATEMENT, masked + callerIn(statement));
      if (name.includes(" ") && statement.startsWith(name) && !masked.startsWith(name)) maskedName = masked;
    }
    if (values) kept["tabmate.digest.values"] = values;
    if (kept["code.stacktrace"]) kept["code.stacktrace"] = maskStack(String(kept["code.stacktrace"]));
    return [maskedName, kept];
  }
}

/**
 * Of an event only an exception is kept: its type, its place, its frames, and the names in its message.
 * @param {Span["events"][number]} event
 */
function maskEvent({ name, time, attributes = {} }) {
  const kept = only(attributes, (key) => /^(?:tabmate\.|code\.|exception\.type)/.test(key));
  const { "exception.type": kind, "exception.message": message, "exception.stacktrace": stack } = attributes;
  if (message) kept["exception.message"] = maskMessage(String(message), String(kind ?? ""));
  if (stack) kept["exception.stacktrace"] = maskStack(String(stack));
  return { time, name: /^(?:exception$|tabmate\.)/.test(name) ? name : "event", attributes: kept };
}

/**
 * Of a closing comment, as sqlcommenter writes it, only the tags that name the calling code.
 * @param {string} statement
 */
function callerIn(statement) {
  const comment = /\*\/[; ]*$/.test(statement) ? statement.slice(statement.lastIndexOf("/*")) : "";
  const tags = comment.match(/\b(?:file|function|func_name|controller|action)='[^']*'/g);
  return tags ? ` /*${tags.join(",")}*/` : "";
}

/**
 * @template T
 * @param {(...texts: string[]) => T} compute
 * @returns {(...texts: string[]) => T}
 */
function cached(compute) {
  const results = new Map();
  return (...texts) => {
    const key = texts.join("\0");
    if (!results.has(key)) {
      if (results.size >= CACHED) results.clear();
      results.set(key, compute(...texts));
    }
    return results.get(key);
  };
}

/**
 * @param {Attributes} attributes
 * @param {(key: string) => boolean} isKept
 */
function only(attributes, isKept) {
  /** @type {Attributes} */
  const kept = {};
  for (const key of Object.keys(attributes)) if (isKept(key)) kept[key] = attributes[key];
  return kept;
}

/**
 * @param {Attributes} attributes
 * @param {string[]} names
 */
function first(attributes, names) {
  for (const name of names) if (attributes[name]) return String(attributes[name]);
  return "";
}

/**
 * Give the value to the first of these attributes that is there, and drop the others.
 * @param {Attributes} attributes
 * @param {string[]} names
 * @param {string} value
 */
function replace(attributes, names, value) {
  const [kept, ...others] = names.filter((name) => attributes[name]);
  for (const name of others) delete attributes[name];
  attributes[kept] = value;
}

module.exports = { Masker, maskEvent, readKey };
