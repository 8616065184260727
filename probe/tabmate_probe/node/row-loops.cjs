// A span processor that records, as `tabmate.loop`, that a query is made for one row of a result after another.
//
//   SELECT … FROM books                      author_id: 7, 9, 4
//   SELECT … FROM authors WHERE id = $1      7, then 9, then 4, each time from the same stack
//
// Small numbers match by chance, so the query must have been given the key of every row, or of the first eight.
// A long key, such as a UUID, needs only three rows. Values are compared here, and are never sent.
"use strict";

const { attempt } = require("./patching.cjs");

const LEAST_TURNS = 3;
const ENOUGH_KEYS = 8;
const LONG_KEY = 16;
const MOST_TURNS = 50;
const MOST_ROWS = 200;
const MOST_RESULTS = 100;
const MOST_SERIES = 1000;
const LONGEST_STATEMENT = 20_000;
const LITERAL = /'((?:[^']|'')*)'|"[^"]*"|`[^`]*`|(?<![\w$])(\d+)\b|\$(\d+)|(\?)/g;
const BEFORE_A_BOUND = /(?:(?<![@>-])[<>]=?|\b(?:offset|limit(?: \S+,)?))\s*$/i;
const COUNTER = /^\d\d?$/;

/** @typedef {{ number: number, origin: Origin, isFirst: boolean, rows: any[], names?: string[], columns?: Map<string, string[]> }} Result */
/** @typedef {{ after: number, keys: (string | undefined)[] }} Turn `after` is the number of the latest result */
/** @typedef {{ turns: Turn[], before?: Turn, fact?: string }} Series `before` is the line's turn before these */
/** @typedef {{ results: Result[], series: Map<string, Series>, latest: Map<string, Turn> }} Request */

class RowLoops {
  #sites;
  #api;
  #results = 0;
  /** @type {WeakMap<Span, { request: Request, parent?: Span }>} */
  #spans = new WeakMap();
  /** @type {WeakSet<Origin>} */
  #answered = new WeakSet();
  /** @type {Span | undefined} */
  #mysql; // the span that has just begun, for a query that the driver is about to be given

  /**
   * @param {import("./call-sites.cjs").CallSites} sites
   * @param {NodeJS.Require} load
   */
  constructor(sites, load) {
    this.#sites = sites;
    this.#api = load("@opentelemetry/api");
  }

  /**
   * @param {Span} span
   * @param {unknown} context
   */
  onStart(span, context) {
    const parent = this.#api.trace.getSpan(context);
    const { SERVER, CONSUMER } = this.#api.SpanKind;
    const isRequest = span.kind === SERVER || span.kind === CONSUMER;
    const request = isRequest
      ? { results: [], series: new Map(), latest: new Map() }
      : this.#spans.get(parent)?.request;
    if (!request) return;
    const isPart = parent && this.#sites.isCall(parent) && !parent.ended;
    this.#spans.set(span, { request, parent: isPart ? parent : undefined });

    const { filter } = this.#sites.originOf(span) ?? {};
    if (filter && isPart) mark(span, parent.attributes["tabmate.loop"]);
    else if (filter) this.#noteTurn(span, span.name, leaves(filter));
    else if (span.attributes["db.system.name"] === "mysql") this.#mysql = span;
  }

  /** @param {Span} span */
  onEnd(span) {
    if (span.kind === this.#api.SpanKind.SERVER) this.#spans.get(span)?.request.results.splice(0);
  }

  /**
   * @param {Span} span
   * @param {string} statement
   * @param {unknown[]} [parameters]
   */
  noteQuery(span, statement, parameters) {
    if (statement.length > LONGEST_STATEMENT || !this.#spans.get(span)?.request.results.length) return;
    const values = [...(parameters ?? [])];
    let marks = 0;
    const shape = statement.replace(LITERAL, (all, text, number, numbered, mark, offset) => {
      const literal = text?.replaceAll("''", "'") ?? number;
      if (literal === undefined && !numbered && !mark) return all;
      const position = numbered ? numbered - 1 : mark ? marks++ : values.push(literal) - 1;
      // Pages and ranges are counted 1, 2, 3, as the first rows of a table are.
      const isBound = BEFORE_A_BOUND.test(statement.slice(Math.max(0, offset - 20), offset));
      if (isBound && COUNTER.test(keyOf(values[position]) ?? "")) values[position] = undefined;
      return literal === undefined ? all : "?";
    });
    this.#noteTurn(span, shape, values);
  }

  /**
   * @param {string} statement
   * @param {unknown} parameters
   */
  noteMysqlQuery(statement, parameters) {
    const span = this.#mysql;
    this.#mysql = undefined;
    if (span) this.noteQuery(span, statement, leaves(parameters));
  }

  /**
   * @param {Span} span
   * @param {unknown} rows
   * @param {string[]} [names] of the columns, for rows that are arrays
   */
  noteRows(span, rows, names) {
    const [origin, request] = [this.#sites.originOf(span), this.#spans.get(span)?.request];
    if (!origin || !request || !Array.isArray(rows) || !rows.length) return;
    const isFirst = !this.#answered.has(origin);
    this.#answered.add(origin);
    if (rows.length < LEAST_TURNS) return;
    // In a long loop, the oldest is the one that it goes over.
    if (request.results.length >= MOST_RESULTS) request.results.splice(MOST_RESULTS / 2, 1);
    request.results.push({ number: ++this.#results, origin, isFirst, rows: rows.slice(0, MOST_ROWS), names });
  }

  /**
   * @param {Span} span
   * @param {string} shape
   * @param {unknown[]} values
   */
  #noteTurn(span, shape, values) {
    const [origin, { request, parent } = {}] = [this.#sites.originOf(span), this.#spans.get(span)];
    if (!origin || !request?.results.length) return;
    const [name, line] = [`${origin.callers}\n${shape}`, `${origin.site.file}:${origin.site.line}\n${shape}`];
    const series = request.series.get(name) ?? { turns: [], before: request.latest.get(line) };
    const turn = { after: this.#results, keys: values.slice(0, 50).map(keyOf) };
    if (request.series.size < MOST_SERIES) {
      request.series.set(name, series);
      request.latest.set(line, turn);
    }
    if (!series.fact && series.turns.length < MOST_TURNS) {
      const { turns, before } = series;
      turns.push(turn);
      // A loop's first turn may come before its function has awaited anything, and so have another stack.
      series.fact =
        findLoop(request.results, turns, origin) ?? (before && findLoop(request.results, [before, ...turns], origin));
    }
    // An ORM's own span may stand for the driver's.
    for (const one of [span, parent]) mark(one, series.fact);
  }
}

/**
 * @param {Span | undefined} span
 * @param {unknown} fact
 */
function mark(span, fact) {
  if (span && fact) span.setAttribute("tabmate.loop", fact);
}

/**
 * @param {Result[]} results
 * @param {Turn[]} turns
 * @param {Origin} origin of the query that is repeated
 */
function findLoop(results, turns, origin) {
  if (turns.length < LEAST_TURNS) return undefined;
  const latest = turns[turns.length - LEAST_TURNS].after;
  for (const result of results.filter(({ number }) => number <= latest).reverse()) {
    if (result.origin.callers === origin.callers) continue; // the next page, or the second half of one ORM call
    const since = turns.filter(({ after }) => after >= result.number);
    const varying = since[0].keys
      .map((_, position) => new Set(since.map(({ keys }) => keys[position])))
      .filter((given) => given.size > 1);
    if (!varying.length) continue;
    const columns = [...columnsOf(result)].filter(([, keys]) => servesEachRow(varying, keys)).map(([name]) => name);
    if (columns.length) return JSON.stringify(fact(result, columns, origin));
  }
  return undefined;
}

/**
 * @param {Set<string | undefined>[]} varying what each parameter has been given
 * @param {string[]} keys those of a column, each once
 */
function servesEachRow(varying, keys) {
  const [given, ...others] = varying.filter((one) => [...one].every((key) => key && keys.includes(key)));
  // A query that is given several rows' keys at a time is a batch.
  if (!given || others.some((other) => [...other].join() !== [...given].join())) return false;
  const areLong = given.size >= LEAST_TURNS && [...given].every((key = "") => key.length >= LONG_KEY);
  return areLong || keys.slice(0, ENOUGH_KEYS).every((key) => given.has(key));
}

/**
 * As `row_loops.py` reads it.
 * @param {Result} result
 * @param {string[]} columns that hold the keys which the query is given
 * @param {Origin} origin
 */
function fact({ number, origin: source, isFirst }, columns, origin) {
  // Where the ORM does not say which column a relation follows, later results may be of the relations that it loaded.
  /** @type {(relation: Relation) => boolean} */
  const follows = ({ key }) => (key ? [key, `${source.model}_${key}`].some((name) => columns.includes(name)) : isFirst);
  const known = (origin.reads && origin.model && attempt(() => source.relations?.())) || [];
  const [relation, ...others] = known.filter((one) => one.model === origin.model && follows(one));
  const step = relation &&
    !others.length && { model: source.model, module: "", name: relation.name, many: relation.many };
  const isNamed = step && [step.model, step.name].every((name) => /^[^\W\d]\w*$/.test(name ?? ""));
  const { file, line, function: name } = source.site;
  return {
    orm: origin.orm ?? "sql",
    result: number,
    how: isNamed ? origin.reads : "query",
    step: isNamed ? step : null,
    places: [{ form: "query", file, line, function: name }],
  };
}

/** @param {Result} result */
function columnsOf(result) {
  if (!result.columns) {
    const rows = result.rows.map((row) => row?._doc ?? row); // Mongoose's documents hold their values there
    result.columns = new Map();
    for (const field of Object.keys(rows[0] ?? {})) {
      const keys = new Set(rows.flatMap((row) => keyOf(row[field]) ?? []));
      const name = (Array.isArray(rows[0]) && result.names?.[Number(field)]) || field;
      result.columns.set(result.columns.has(name) ? `${name} ${field}` : name, [...keys]);
    }
  }
  return result.columns;
}

/**
 * @param {any} value
 * @returns {string | undefined} nothing for what cannot be a key
 */
function keyOf(value) {
  if (Array.isArray(value)) return value.length === 1 ? keyOf(value[0]) : undefined;
  if (typeof value === "string") return value.length <= 200 ? value : undefined;
  if (Number.isInteger(value) || typeof value === "bigint") return String(value);
  return value?._bsontype === "ObjectId" ? value.toHexString() : undefined;
}

/**
 * @param {any} filter
 * @returns {unknown[]}
 */
function leaves(filter, depth = 4) {
  if (filter?._doc) return [filter._doc._id];
  const isNested =
    depth > 0 && typeof filter === "object" && filter && !filter._bsontype && !ArrayBuffer.isView(filter);
  return isNested
    ? Object.values(filter)
        .slice(0, 50)
        .flatMap((value) => leaves(value, depth - 1))
    : [filter];
}

module.exports = { RowLoops };
