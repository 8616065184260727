// What is in view, and how the mouse, the keyboard and the address change it.

import { byId } from "./dom.js";
import { counted, figure } from "./format.js";
import { drawFindings, drawHeading, drawSpan, showPane } from "./panels.js";
import { drawRows, fitIndent, rowsPerPage, scrollToRow } from "./rows.js";
import { drawOverview, drawZoom, onDrag } from "./timeline.js";
import { Trace, worstOfEachProblem } from "./trace.js";

const SHORTEST_ZOOM_MS = 0.01;

// In the console the page comes empty, and its frame has the data.
const { report, kinds, linked } = JSON.parse(byId("data").textContent || frameElement.data);
// A page's action holds its server's traces, and a link to one of those counts the rows from that one's first.
const served = report.served ?? [];
const linkedRow = served.find((request) => request.trace_id === linked)?.span ?? 0;
report.findings.push(...worstOfEachProblem(served.flatMap((request) => request.findings)));
const trace = new Trace(report);
const [list, search, overview] = ["rows", "search", "overview"].map(byId);
const view = {
  rows: [],
  folded: new Set(),
  selected: null,
  finding: null, // the number of the one whose spans stand out
  criticalOnly: false,
  zoom: [0, trace.length],
};

function wanted() {
  const words = search.value.toLowerCase().split(/\s+/);
  return (span) => (!view.criticalOnly || span.critical.length) && words.every((word) => span.words.includes(word));
}

function listRows() {
  view.rows = trace.rows(wanted(), view.folded);
  const some = view.rows.length < trace.spans.length ? `${figure(view.rows.length)} of ` : "";
  byId("shown").textContent = some + counted(trace.spans.length, "row");
  byId("no-match").hidden = view.rows.length > 0;
  byId("critical-only").ariaPressed = view.criticalOnly;
  byId("fold").textContent = view.folded.size ? "Expand all" : "Collapse all";
  drawRows(list, view);
}

function select(span, pane = "span") {
  if (!span) return;
  showPane(pane);
  if (!view.rows.includes(span)) {
    search.value = "";
    view.criticalOnly = false;
    for (let above = span.parent; above; above = above.parent) view.folded.delete(above);
    listRows();
  }
  view.selected = span;
  drawSpan(span, report);
  scrollToRow(list, view.rows.indexOf(span));
  drawRows(list, view);
}

function move(rows) {
  select(view.rows[Math.min(Math.max(view.rows.indexOf(view.selected) + rows, 0), view.rows.length - 1)]);
}

function toggleFold(span) {
  if (!view.folded.delete(span)) view.folded.add(span);
  listRows();
}

/** The top rows stay open, unless nothing else can be folded. */
function toggleAllFolds() {
  const parents = trace.spans.filter((span) => span.children.length);
  const below = parents.filter((span) => span.parent);
  if (view.folded.size) view.folded.clear();
  else view.folded = new Set(below.length ? below : parents);
  listRows();
}

function toggleCriticalOnly() {
  view.criticalOnly = !view.criticalOnly;
  view.folded.clear();
  listRows();
}

function zoom(from, to) {
  view.zoom = [from, Math.max(to, from + SHORTEST_ZOOM_MS)];
  byId("zoom-out").hidden = from === 0 && to === trace.length;
  drawZoom(overview, byId("axis"), trace, view.zoom);
  drawRows(list, view);
}

function showFinding(number) {
  view.finding = number;
  findings.forEach((button, its) => (button.ariaPressed = its === number));
  select(trace.spans[report.findings[number]?.spans[0]], "findings");
  findings[number]?.scrollIntoView({ block: "nearest" });
  drawRows(list, view);
}

const isOpen = (span) => span.children.length > 0 && !view.folded.has(span);
const spanAt = (event) => trace.spans[event.target.closest(".row")?.dataset.position];
const spanInAddress = () => trace.spans[linkedRow + Number(location.hash.match(/^#span-(\d+)$/)?.[1])];

const movingKeys = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  Home: () => select(view.rows[0]),
  End: () => select(view.rows.at(-1)),
  ArrowLeft: (span) => (isOpen(span) ? toggleFold(span) : select(span.parent)),
  ArrowRight: (span) => (view.folded.has(span) ? toggleFold(span) : isOpen(span) && move(1)),
};
const listKeys = {
  PageDown: () => move(rowsPerPage(list)),
  PageUp: () => move(-rowsPerPage(list)),
  Enter: (span) => zoom(span.start_ms, span.end_ms),
};
const pageKeys = {
  "/": () => search.focus(),
  0: () => zoom(0, trace.length),
  c: toggleCriticalOnly,
  f: () => findings.length && showFinding(((view.finding ?? -1) + 1) % findings.length),
  Escape: () => showFinding(null),
};

addEventListener("keydown", (event) => {
  if (event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
  // The selected span's details are scrolled with the arrows. From anywhere else they move through the spans.
  const moving = !event.target.closest("#span") && movingKeys[event.key];
  const act = moving || (event.target === list && listKeys[event.key]) || pageKeys[event.key];
  if (!act) return;
  event.preventDefault();
  if (moving) list.focus({ preventScroll: true });
  act(view.selected);
});
search.addEventListener("input", () => {
  view.folded.clear();
  listRows();
});
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  select(view.rows.find(wanted()));
  list.focus();
});

// The first press redraws the row under the pointer, so the browser would see no click or double click on it.
list.addEventListener("mousedown", (event) => {
  const span = spanAt(event);
  if (!span || event.button !== 0) return;
  event.preventDefault();
  list.focus({ preventScroll: true });
  if (event.target.matches("[aria-expanded] .caret")) toggleFold(span);
  else if (event.detail === 2) zoom(span.start_ms, span.end_ms);
  select(span);
});
list.addEventListener("scroll", () => drawRows(list, view));
byId("critical-only").addEventListener("click", toggleCriticalOnly);
byId("zoom-out").addEventListener("click", () => zoom(0, trace.length));
byId("fold").addEventListener("click", toggleAllFolds);
for (const button of byId("panes").children) button.addEventListener("click", () => showPane(button.value));
onDrag(overview, trace, zoom);
addEventListener("hashchange", () => select(spanInAddress()));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawOverview(overview, trace));

drawHeading(report, trace);
fitIndent(list, trace);
const findings = drawFindings(report, kinds);
findings.forEach((button, number) => {
  button.addEventListener("click", () => showFinding(view.finding === number ? null : number));
});
listRows();
showFinding(null);
select(view.rows[0], findings.length ? "findings" : "span");
select(spanInAddress());
// In a frame, the outer page decides who has the keyboard.
if (window === top) list.focus({ preventScroll: true });
new ResizeObserver(() => {
  drawOverview(overview, trace);
  zoom(...view.zoom);
}).observe(list);
