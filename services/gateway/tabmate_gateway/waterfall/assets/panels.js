// What stands around the waterfall: the heading, the findings, and the selected span.

import { byId, element, withCode } from "./dom.js";
import { counted, duration, placeInCode } from "./format.js";

export function drawHeading(report, trace) {
  document.title = `${report.name} · Tabmate`;
  document.body.dataset.trace = report.trace_id; // for the console, which frames this page
  byId("name").textContent = report.name;
  byId("took").textContent = `took ${duration(report.request_ms)}`;
  byId("facts").append(
    element("span", {}, new Date(report.started_at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })),
    element("span", {}, counted(report.span_count, "span")),
    element(report.error_count ? "span.error" : "span", {}, counted(report.error_count, "error")),
    element("span.code", {}, report.trace_id),
  );
  for (const [service, colour] of trace.services) {
    byId("services").append(element(`li.colour-${colour}`, {}, element("i.dot"), service));
  }
}

/** Returns a button for each finding. */
export function drawFindings(report, kinds) {
  const buttons = report.findings.map((finding, number) => findingButton(finding, number, kinds[finding.kind]));
  byId("findings").append(
    element("h2", {}, buttons.length ? counted(buttons.length, "finding") : "No findings"),
    ...buttons,
    ...report.caveats.map((caveat) => element("p.caveat", {}, caveat)),
  );
  return buttons;
}

function findingButton(finding, number, kind) {
  const failed = kind.failure || finding.unhandled === true;
  const badge = element("b.badge", {}, String(number + 1));
  const button = element(
    "button.finding.card",
    {},
    element("span.title", { title: kind.meaning }, badge, kind.title, !failed && gain(finding)),
    finding.code && element("span.code.place", {}, placeInCode(finding.code)),
    element("span", {}, finding.detail),
    element("span.code.subject", {}, finding.subject),
    finding.remedy?.change && element("span.code.remedy", {}, remedy(finding.remedy)),
    element("span.advice", {}, ...withCode(finding.advice)),
    finding.plan && element("span.code.plan", {}, finding.plan),
  );
  button.classList.toggle("failed", failed);
  return button;
}

function remedy(known) {
  return known.file ? `Change ${placeInCode(known)}: ${known.change}` : known.change;
}

/** Where there is no room for both, the findings and the selected span share a place. */
export function showPane(name) {
  document.querySelector("aside").dataset.pane = name;
  for (const button of byId("panes").children) button.ariaPressed = button.value === name;
}

function gain({ saving_ms }) {
  return saving_ms >= 1 && element("small", {}, `up to ${duration(saving_ms)} to gain`);
}

function attributes(span) {
  const shown = Object.entries(span.attributes).filter(([name]) => !(span.code && name in span.code));
  return shown.map(([name, value]) => [name === "url" ? "URL" : name.replaceAll("_", " "), value]);
}

/** The functions that the probe's sampler found running while no child span was. */
function ownTime({ own_time: functions, self_ms: whole }) {
  if (!functions?.length) return [];
  const items = functions.map(({ code, ms }) => {
    const item = element("li", {}, element("b", {}, duration(ms)), element("span.code", {}, placeInCode(code)));
    item.style.setProperty("--share", `${Math.min(ms / whole, 1) * 100}%`);
    return item;
  });
  return [element("h3", {}, "Where its own time went"), element("ol.own-time", {}, ...items)];
}

export function drawSpan(span, report) {
  const critical = span.critical.reduce((sum, [from, to]) => sum + to - from, 0);
  const share = report.request_ms ? ` (${Math.round((critical / report.request_ms) * 100)}%)` : "";
  const facts = [
    ["Duration", duration(span.duration_ms)],
    ["Self time", duration(span.self_ms)],
    ["Critical path", critical ? duration(critical) + share : "none of its own time"],
    ["Starts at", duration(span.start_ms)],
    ["Service", `${span.service}, ${span.kind}`],
    ...attributes(span),
    ["Span", span.id],
  ];
  byId("span").replaceChildren(
    element(
      "div",
      {},
      element(`h2.colour-${span.colour}`, {}, element("i.dot"), span.name || "(unnamed)"),
      span.code && element("p.code.place", {}, placeInCode(span.code)),
      span.error !== null && element("p.error", {}, span.error || "Failed, with no message."),
      span.statement && element("p.code.subject", {}, span.statement),
      ...ownTime(span),
      element("dl", {}, ...facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])),
      span.stack && element("h3", {}, "Stack trace"),
      span.stack && element("pre.code.subject", { tabIndex: 0 }, span.stack),
    ),
  );
}
