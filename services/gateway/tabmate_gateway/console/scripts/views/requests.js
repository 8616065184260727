// Every trace that the user may see, as it comes.

import { call, listOf, path } from "../api.js";
import { confirmDeletion, deleteButton } from "../parts/actions.js";
import { element, icon } from "../parts/dom.js";
import { kindChip } from "../parts/findings.js";
import { counted, duration, figure, when } from "../parts/format.js";
import { backLink, emptyNote, heading, searchBox, toolbar } from "../parts/page.js";
import { linkedName, Table } from "../parts/table.js";
import { go } from "../shell/router.js";

const PAGE = 100;

const startOf = (trace) => Date.parse(trace.started_at);
const earliestFirst = (one, other) => startOf(one) - startOf(other) || one.id.localeCompare(other.id);

function requestName({ id, name, service, example }) {
  return linkedName(name, example ? "example" : service, path`#/requests/${id}`);
}

export const REQUEST_COLUMNS = [
  { name: "Time", style: "time", draw: (trace) => when(trace.started_at, "medium"), sortBy: startOf },
  { name: "Request", style: "name", draw: requestName, sortBy: (trace) => trace.name },
  { name: "Status", style: "status", draw: status, sortBy: (trace) => -trace.http_status },
  { name: "Findings", style: "kinds", draw: outcome, sortBy: (trace) => -kindsIn(trace).length },
  { name: "Took", style: "number", draw: (trace) => duration(trace.request_ms), sortBy: (trace) => trace.request_ms },
];

function status({ http_status: code }) {
  const style = ["span", "span.refused", "span.error"][(code >= 400) + (code >= 500)];
  return code && element(style, {}, String(code));
}

/** As its waterfall does, a page's action also shows what was found in its server's requests. */
const kindsIn = (trace) => [...new Set([...trace.kinds, ...trace.served_kinds])];

/** A request that was sent elsewhere or refused has not shown that its page is healthy. */
function outcome(trace) {
  const { failed, http_status: code } = trace;
  const kinds = kindsIn(trace);
  if (kinds.length) return kinds.map(kindChip);
  if (failed) return element("span.error", {}, "Failed");
  return element("span.aside", {}, code >= 300 && code !== 304 ? "No findings" : "Healthy");
}

/** Asks first. Gives whether it was deleted. */
export async function deleteTrace({ id, name }) {
  const detail = `${name}\n\nLinks to its waterfall will stop working.`;
  if (!(await confirmDeletion("Delete this trace?", detail))) return false;
  await call("DELETE", path`traces/${id}`);
  return true;
}

export function requestsView(view) {
  const { service, route } = view.query;
  const chosen = (view.kept.chosen ??= new Map());
  view.kept.shown ??= PAGE;
  const compare = element("button", { title: "Tick two requests", onclick: openComparison }, "Compare");
  const columns = [
    { name: "Compare", style: "control", draw: checkbox },
    ...REQUEST_COLUMNS,
    { name: "Delete", style: "control", draw: (trace) => deleteButton(trace.name, () => remove(trace)) },
  ];
  const table = new Table({
    label: "Requests",
    columns,
    keyOf: (trace) => trace.id,
    view,
    sort: "-Time",
    onSort: () => refresh(),
  });
  const [note, count] = [emptyNote(), element("span.aside.count")];
  const more = element("button.more", { hidden: true, onclick: showMore }, "Show more");
  const add = element("a.button.needs-chat", { href: "#/upload" }, icon("plus"), "Add a trace");
  const search = searchBox(view, "Search requests", () => refresh());
  const all = element("a.button", { href: "#/requests" }, "All requests");
  const title = route
    ? [backLink("Routes", "routes"), heading(route, `Its latest requests in ${service}.`, all)]
    : [heading("Requests", "Every trace that you may see, as it comes.", add)];
  view.root.append(...title, toolbar(search, count, compare), table.element, note, more);
  showChosen();

  function checkbox(trace) {
    const box = element("input", {
      type: "checkbox",
      value: trace.id,
      ariaLabel: `Compare: ${trace.name}`,
      checked: chosen.has(trace.id),
    });
    box.onchange = () => choose(trace, box.checked);
    return box;
  }

  /** A third takes the place of the first. */
  function choose(trace, isChosen) {
    if (isChosen) chosen.set(trace.id, trace);
    else chosen.delete(trace.id);
    if (chosen.size > 2) chosen.delete(chosen.keys().next().value);
    showChosen();
  }

  function showChosen() {
    for (const box of table.element.querySelectorAll("input")) box.checked = chosen.has(box.value);
    compare.disabled = chosen.size < 2;
    compare.classList.toggle("primary", !compare.disabled);
  }

  function openComparison() {
    const [before, after] = [...chosen.values()].sort(earliestFirst);
    go(path`/compare/${before.id}/${after.id}`);
  }

  async function remove(trace) {
    await view.attempt(async () => {
      if (!(await deleteTrace(trace))) return "";
      choose(trace, false);
      return `Deleted ${trace.name}.`;
    });
    refresh();
  }

  function showMore() {
    view.kept.shown += PAGE;
    refresh();
  }

  /** The server lists the newest first. Any other order needs them all. */
  async function load() {
    const { shown } = view.kept;
    const wanted = table.sort === "-Time" ? shown : Infinity;
    return { ...(await listOf("traces", { q: view.query.q, service, route }, wanted)), shown };
  }

  const refresh = view.live(load, ({ items, total, shown }) => {
    table.show(items, shown);
    more.hidden = total <= shown;
    count.textContent = total > shown ? `${figure(shown)} of ${figure(total)}` : counted(total, "request");
    note.textContent = total ? "" : whyNone(view.query);
  });
}

function whyNone({ q, route }) {
  if (q) return "Nothing matches.";
  if (route) return "None of its requests is kept. A request is kept for a day, and a route's figures for longer.";
  return "No request has come yet. Start your app under tracing, or add a trace.";
}
