// The team's problems, worst first.

import { call, path, withQuery } from "../api.js";
import { oneAtATime } from "../parts/actions.js";
import { drawList, element, icon } from "../parts/dom.js";
import { breakablePlace, costsTime, kindChip, titleOf, trend, whereItLies } from "../parts/findings.js";
import { counted, duration, figure, shortStatement } from "../parts/format.js";
import { isLocked, muteLabel, statusChip, toggleMuted } from "../parts/muting.js";
import { emptyNote, heading, searchBox, toolbar } from "../parts/page.js";
import { firstSteps } from "./first-steps.js";

const STATUSES = ["open", "muted", "fixed", "all"];
const PAGE = 100;

export function problemsView(view) {
  let loaded = null;
  const list = element("ol", { id: "problems", ariaLabel: "Problems" });
  const [note, steps] = [emptyNote(), firstSteps()];
  const filter = (changes) => {
    view.setQuery(changes);
    draw(loaded);
  };
  const tab = (status) => element("button", { onclick: () => filter({ status }) }, status, element("small"));
  const tabs = STATUSES.map(tab);
  const kinds = element("select", { ariaLabel: "Kind", onchange: () => filter({ kind: kinds.value }) });
  const search = searchBox(view, "Search problems", () => refresh());
  const tools = toolbar(element("div.segments", { role: "group", ariaLabel: "Status" }, ...tabs), search, kinds);
  const more = element("button.more", { onclick: () => draw(loaded, PAGE) }, "Show more");
  const title = heading("Problems", "Each cause once: failures first, then by the time at stake.");
  const listing = element("div.stack", { hidden: true }, title, tools, list, note, more);
  view.root.append(listing, steps.element);

  async function load() {
    const { problems } = await call("GET", withQuery("problems", { q: view.query.q }));
    if (problems.length || view.query.q) return { problems };
    const { routes } = await call("GET", "routes");
    return { problems, requests: routes.reduce((total, route) => total + route.count, 0) };
  }

  function draw(data, extra = 0) {
    loaded = data;
    const shown = (view.kept.shown = (view.kept.shown ?? PAGE) + extra);
    const { status = "open", kind, q } = view.query;
    const ofKind = data.problems.filter((problem) => !kind || problem.kind === kind);
    const having = (wanted) => ofKind.filter((problem) => wanted === "all" || problem.status === wanted);
    STATUSES.forEach((its, at) => {
      tabs[at].ariaPressed = its === status;
      tabs[at].lastChild.textContent = figure(having(its).length);
    });
    const present = new Set(["", ...data.problems.map((problem) => problem.kind).sort(), kind ?? ""]);
    drawList(kinds, [...present], String, (value) => new Option(value ? titleOf(value) : "All kinds", value));
    kinds.value = kind ?? "";

    const chosen = having(status);
    const drawRow = (problem) => row(problem, view, refresh);
    drawList(list, chosen.slice(0, shown), ({ id }) => id, drawRow);
    more.hidden = chosen.length <= shown;
    const nothing = q || kind ? "Nothing matches." : `No problem is ${status}.`;
    note.textContent = chosen.length ? "" : nothing;
    listing.hidden = data.requests !== undefined;
    steps.show(data.requests);
  }

  const refresh = view.live(load, draw);
}

function row(problem, view, refresh) {
  const { id, kind, route, service, subject, remedy, count, status } = problem;
  const code = remedy?.file ? remedy : problem.code;
  const link = element("a.whole", { href: path`#/problems/${id}` }, route || service);
  const where = element("small", {}, whereItLies(problem));
  const what = element(
    "div.what",
    {},
    element("h3", {}, kindChip(kind), link, status !== "open" && statusChip(problem), where),
    subject !== route && element("code.subject", { title: subject }, shortStatement(subject)),
    code && element("code.place", {}, icon("code"), element("span", {}, ...breakablePlace(code))),
  );
  const lost = element("b", {}, duration(problem.saving_ms), element("small", {}, " at stake"));
  const cost = element("p.cost", {}, costsTime(problem) && lost, `seen ${counted(count, "time")}`);
  const mute = element("button.round.quiet", { title: muteLabel(problem) }, icon(status === "muted" ? "bell" : "mute"));
  mute.ariaLabel = `${muteLabel(problem)}: ${titleOf(kind)} in ${route}`;
  mute.onclick = oneAtATime(() => toggleMuted(problem, view).then(refresh));
  mute.classList.toggle("withheld", isLocked(problem));
  return element(`li.${status}`, {}, what, trend(recentCounts(problem)), cost, mute);
}

/** By the hour while the problem is less than a day old, and then by the day. */
export function recentCounts({ trend: days, trend_hours: hours, first_seen: first }) {
  const isYoung = Date.now() - new Date(first) < hours.length * 3600 * 1000;
  if (isYoung) return { counts: hours, period: `Last ${hours.length} hours` };
  return { counts: days, period: `Last ${days.length} days` };
}
