// The waterfall itself. Only the rows in sight exist as elements.

import { drawing, element } from "./dom.js";
import { duration } from "./format.js";

const ROW_PIXELS = 26;
const SPARE_ROWS = 8;
const DEEPEST_INDENT = 16;

export function rowsPerPage(list) {
  return Math.max(1, Math.floor(list.clientHeight / ROW_PIXELS) - 1);
}

/** A deep trace is indented in smaller steps, which leaves room for the names. */
export function fitIndent(list, trace) {
  const deepest = trace.spans.reduce((level, span) => Math.max(level, span.level), 1);
  list.style.setProperty("--levels", Math.min(deepest, DEEPEST_INDENT));
}

export function scrollToRow(list, index) {
  const top = index * ROW_PIXELS;
  const [least, most] = [top + ROW_PIXELS - list.clientHeight, top];
  const nearest = Math.min(Math.max(list.scrollTop, least), most);
  // After a jump the row goes near the top, where its surroundings show.
  list.scrollTop = Math.abs(nearest - list.scrollTop) > ROW_PIXELS * 2 ? top - list.clientHeight / 4 : nearest;
}

export function drawRows(list, view) {
  const sheet = list.firstElementChild;
  sheet.style.height = `${view.rows.length * ROW_PIXELS}px`;
  // When the list has just shrunk, the old padding still holds it scrolled past its end.
  const top = Math.min(list.scrollTop, view.rows.length * ROW_PIXELS - list.clientHeight);
  const first = Math.max(0, Math.floor(top / ROW_PIXELS) - SPARE_ROWS);
  const inSight = view.rows.slice(first, first + rowsPerPage(list) + 2 * SPARE_ROWS + 2);
  sheet.style.paddingTop = `${first * ROW_PIXELS}px`;
  sheet.replaceChildren(...inSight.map((span) => row(span, view)));
  if (inSight.includes(view.selected)) list.setAttribute("aria-activedescendant", `row-${view.selected.position}`);
  else list.removeAttribute("aria-activedescendant");
}

function row(span, view) {
  const made = element(`div.row.lanes.colour-${span.colour}`, {}, name(span), track(span, view.zoom));
  made.id = `row-${span.position}`;
  made.dataset.position = span.position;
  made.classList.toggle("failed", span.error !== null);
  made.classList.toggle("found", span.findings.length > 0);
  made.classList.toggle("aside", view.finding !== null && !span.findings.includes(view.finding));
  made.role = "treeitem";
  made.ariaLevel = span.level + 1;
  made.ariaPosInSet = span.rank;
  made.ariaSetSize = span.siblings.length;
  made.ariaSelected = span === view.selected;
  if (span.children.length) made.ariaExpanded = !view.folded.has(span);
  made.ariaLabel = [
    span.label,
    span.service,
    duration(span.duration_ms),
    span.error !== null && "failed",
    span.critical.length && "on the critical path",
    ...span.findings.map((number) => `finding ${number + 1}`),
  ]
    .filter(Boolean)
    .join(", ");
  return made;
}

function name(span) {
  const made = element(
    "div.name",
    { title: span.label },
    element("i.caret"),
    element("i.dot"),
    element(span.statement ? "span.label.code" : "span.label", {}, span.label),
    ...span.findings.slice(0, 3).map((number) => element("b.badge", {}, String(number + 1))),
  );
  made.style.setProperty("--level", Math.min(span.level, DEEPEST_INDENT));
  return made;
}

function track(span, [from, to]) {
  const percent = (ms) => Math.min(Math.max(((ms - from) / (to - from)) * 100, 0), 100);
  if (span.end_ms < from || span.start_ms > to) return element("div.track");
  const [left, right] = [percent(span.start_ms), percent(span.end_ms)];

  const bar = element("div.bar");
  Object.assign(bar.style, { left: `${left}%`, width: `${right - left}%` });
  const time = element("span.time", {}, duration(span.duration_ms));
  if (right < 86) time.style.left = `${right}%`;
  else if (left > 14) time.style.right = `${100 - left}%`;
  else time.classList.add("within");

  const d = span.critical.map(([start, end]) => `M${percent(start)} 1H${percent(end)}`).join("");
  const critical = drawing("svg", { viewBox: "0 0 100 2", preserveAspectRatio: "none" }, drawing("path", { d }));
  return element("div.track", {}, bar, critical, time);
}
