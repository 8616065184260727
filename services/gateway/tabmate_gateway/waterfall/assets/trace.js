// The report's rows as a tree. It may be 10,000 deep, so nothing here recurses.

import { shortStatement } from "./format.js";

const COLOURS = 8;

export class Trace {
  constructor(report) {
    this.services = new Map();
    this.spans = report.spans.map((row, position) => ({ ...row, position, children: [], findings: [] }));
    const tops = [];
    for (const span of this.spans) {
      if (!this.services.has(span.service)) this.services.set(span.service, this.services.size % COLOURS);
      span.parent = this.spans[span.parent] ?? null;
      span.level = span.parent ? span.parent.level + 1 : 0;
      span.siblings = span.parent?.children ?? tops;
      span.rank = span.siblings.push(span);
      span.colour = this.services.get(span.service);
      span.end_ms = span.start_ms + span.duration_ms;
      span.label = label(span);
      span.words = words(span);
    }
    report.findings.forEach((finding, number) => finding.spans.forEach((at) => this.spans[at].findings.push(number)));
    this.tops = tops;
    this.length = this.spans.reduce((last, span) => Math.max(last, span.end_ms), 0) || 1;
  }

  /** The spans that `wanted` accepts, with their ancestors, from top to bottom and without what is folded away. */
  rows(wanted, folded) {
    const kept = new Set();
    for (const span of this.spans.filter(wanted)) {
      for (let one = span; one && !kept.has(one); one = one.parent) kept.add(one);
    }
    const rows = [];
    const pending = this.tops.toReversed();
    while (pending.length) {
      const span = pending.pop();
      if (!kept.has(span)) continue;
      rows.push(span);
      if (!folded.has(span)) for (const child of span.children.toReversed()) pending.push(child);
    }
    return rows;
  }
}

/** What a search looks in. */
function words({ name, service, id, statement, error, code, attributes }) {
  const all = [name, service, id, statement, error, code?.file, code?.function, ...Object.values(attributes)];
  return all.join(" ").toLowerCase();
}

/** Spans are often named just `SELECT` or `GET`, and a host would fill the row. */
function label({ name, statement, attributes }) {
  if (statement) return shortStatement(statement);
  const address = attributes.route ?? attributes.url;
  const whole = address && /^(HTTP )?[a-z]+$/i.test(name) ? `${name} ${address}` : name;
  return whole.replace(/^HTTP (?=[A-Z]+ )/, "").replace(/https?:\/\/[^/\s]*(?=\/.)/, "") || "(unnamed)";
}

/** Forty like requests may each show one problem. It is listed once, with the spans of them all. */
export function worstOfEachProblem(findings) {
  const byProblem = new Map();
  for (const finding of findings.toSorted((one, other) => other.saving_ms - one.saving_ms)) {
    const worst = byProblem.get(finding.problem);
    if (worst) worst.spans.push(...finding.spans);
    else byProblem.set(finding.problem, finding);
  }
  return byProblem.values();
}
