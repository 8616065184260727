// Two traces side by side: their time, their findings, and the operations and queries that changed most.

import { call, path } from "../api.js";
import { element } from "../parts/dom.js";
import { kindChip } from "../parts/findings.js";
import { counted, duration, figure, shortStatement, when } from "../parts/format.js";
import { backLink, heading, tiles } from "../parts/page.js";
import { Table } from "../parts/table.js";

const MOST_ROWS = 12;

export async function compareView(view, beforeId, afterId) {
  const [before, after, comparison] = await Promise.all([
    call("GET", path`traces/${beforeId}`),
    call("GET", path`traces/${afterId}`),
    call("GET", path`traces/${afterId}/comparison?before=${beforeId}`),
  ]);
  const isSameWork = !comparison.other_work;
  const title = heading(
    isSameWork || before.name === after.name ? after.name : `${before.name} and ${after.name}`,
    isSameWork ? `Two runs of one ${after.summary.action ? "action" : "request"}.` : `These runs did not do the same work. ${comparison.other_work}`,
  );
  const link = (trace) => element("a", { href: path`#/requests/${trace.id}` }, duration(trace.request_ms));
  const totals = tiles({
    [`Before, ${when(before.started_at, "medium")}`]: link(before),
    [`After, ${when(after.started_at, "medium")}`]: link(after),
    Change: change(before.request_ms, after.request_ms, isSameWork),
    Spans: `${figure(before.summary.span_count)} → ${figure(after.summary.span_count)}`,
  });
  view.root.append(
    backLink("Requests", "requests"),
    title,
    totals,
    ...findings(comparison.findings),
    ...times("Queries", comparison.queries, isSameWork),
    ...times("Own time, by operation", comparison.operations, isSameWork),
  );
}

/** It is better or worse only if both runs did the same work. */
function change(before, after, isSameWork) {
  if (after === before) return element("span.aside", {}, "none");
  const size = `${after < before ? "−" : "+"}${duration(Math.abs(after - before))}`;
  if (!isSameWork) return element("span.aside", {}, size);
  return element(after < before ? "span.better" : "span.error", {}, size);
}

const FINDING_CHANGES = {
  both: ["span", "In both"],
  gone: ["b.better", "Gone"],
  new: ["b.error", "New"],
  only_before: ["span", "Only in the first"],
  only_after: ["span", "Only in the second"],
};

function findings(found) {
  const where = ([tag, label]) => element(tag, {}, label);
  return section("Findings", found, [
    { name: "Kind", draw: (one) => kindChip(one.kind) },
    { name: "About", style: "name", draw: (one) => text(one.subject) },
    { name: "Change", style: "number", draw: (one) => where(FINDING_CHANGES[one.change]) },
  ]);
}

function times(title, changes, isSameWork) {
  const cell = (side) => (side ? [duration(side.ms), element("small", {}, ` in ${counted(side.count, "call")}`)] : "–");
  return section(title, changes, [
    { name: "Name", style: "name", draw: (one) => text(one.name) },
    { name: "Before", style: "number", draw: (one) => cell(one.before) },
    { name: "After", style: "number", draw: (one) => cell(one.after) },
    { name: "Change", style: "number", draw: (one) => change(one.before?.ms ?? 0, one.after?.ms ?? 0, isSameWork) },
  ]);
}

const text = (value) => element("code", { title: value }, shortStatement(value));

function section(label, rows, columns) {
  if (!rows.length) return [];
  const table = new Table({ label, columns, keyOf: (row) => rows.indexOf(row) });
  table.show(rows, MOST_ROWS);
  return [element("h3", {}, label), table.element];
}
