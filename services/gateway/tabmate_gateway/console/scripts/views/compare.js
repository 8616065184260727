// Two traces side by side: their time, their findings, and the operations and queries that changed most.

import { call, path } from "../api.js";
import { element } from "../parts/dom.js";
import { kindChip } from "../parts/findings.js";
import { counted, duration, figure, shortStatement, when } from "../parts/format.js";
import { backLink, heading, tiles } from "../parts/page.js";
import { Table } from "../parts/table.js";

const MOST_ROWS = 12;

export async function compareView(view, ...ids) {
  const [before, after] = await Promise.all(ids.map((id) => call("GET", path`traces/${id}`)));
  const isSameRequest = before.route === after.route && before.service === after.service;
  const title = isSameRequest
    ? heading(after.name, "Two runs of one request.")
    : heading(`${before.name} and ${after.name}`, "These are different requests.");
  const link = (trace) => element("a", { href: path`#/requests/${trace.id}` }, duration(trace.request_ms));
  const totals = tiles({
    [`Before, ${when(before.started_at, "medium")}`]: link(before),
    [`After, ${when(after.started_at, "medium")}`]: link(after),
    Change: change(before.request_ms, after.request_ms),
    Spans: `${figure(before.summary.span_count)} → ${figure(after.summary.span_count)}`,
  });
  const pairs = (list, keyOf) => paired(before.summary[list], after.summary[list], keyOf);
  const found = pairs("findings", (one) => one.problem || `${one.kind} ${one.subject}`);
  const queries = pairs("statements", (one) => `${one.service} ${one.statement}`);
  const operations = pairs("operations", (one) => `${one.service} ${one.name}`);
  view.root.append(
    backLink("Requests", "#/requests"),
    title,
    totals,
    ...findings(found, isSameRequest),
    ...times("Queries", queries, "statement", "total_ms"),
    ...times("Own time, by operation", operations, "name", "self_ms"),
  );
}

/** `{key, before, after}` for each key. Either side may be missing. */
function paired(before, after, keyOf) {
  const pairs = new Map(before.map((one) => [keyOf(one), { before: one }]));
  for (const one of after) pairs.set(keyOf(one), { ...pairs.get(keyOf(one)), after: one });
  return [...pairs].map(([key, pair]) => ({ key, ...pair }));
}

function change(before, after) {
  if (after === before) return element("span.aside", {}, "none");
  if (after < before) return element("span.better", {}, `−${duration(before - after)}`);
  return element("span.error", {}, `+${duration(after - before)}`);
}

/** Only between runs of one request is a finding gone or new. */
function findings(pairs, isSameRequest) {
  const where = ({ before, after }) => {
    if (before && after) return "In both";
    if (!isSameRequest) return before ? "Only in the first" : "Only in the second";
    return before ? element("b.better", {}, "Gone") : element("b.error", {}, "New");
  };
  return section("Findings", pairs, [
    { name: "Kind", draw: (pair) => kindChip((pair.after ?? pair.before).kind) },
    { name: "About", style: "name", draw: (pair) => text((pair.after ?? pair.before).subject) },
    { name: "Change", style: "number", draw: where },
  ]);
}

function times(title, pairs, nameField, timeField) {
  const ms = (one) => one?.[timeField] ?? 0;
  const size = (pair) => Math.abs(ms(pair.after) - ms(pair.before));
  const cell = (one) => (one ? [duration(ms(one)), element("small", {}, ` in ${counted(one.count, "call")}`)] : "–");
  const largestFirst = pairs.toSorted((one, other) => size(other) - size(one));
  return section(title, largestFirst, [
    { name: "Name", style: "name", draw: (pair) => text((pair.after ?? pair.before)[nameField]) },
    { name: "Before", style: "number", draw: (pair) => cell(pair.before) },
    { name: "After", style: "number", draw: (pair) => cell(pair.after) },
    { name: "Change", style: "number", draw: (pair) => change(ms(pair.before), ms(pair.after)) },
  ]);
}

const text = (value) => element("code", { title: value }, shortStatement(value));

function section(label, rows, columns) {
  if (!rows.length) return [];
  const table = new Table({ label, columns, keyOf: (row) => row.key });
  table.show(rows, MOST_ROWS);
  return [element("h3", {}, label), table.element];
}
