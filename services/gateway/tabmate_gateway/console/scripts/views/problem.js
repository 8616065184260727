// One problem: what to do about it, the evidence, the steps that led there, what its fix waits for, and its history.

import { call, path, request } from "../api.js";
import { ask } from "../chat/conversation.js";
import { codeBlock, copyButton, oneAtATime, snippet } from "../parts/actions.js";
import { drawList, element, icon, withCode } from "../parts/dom.js";
import { breakablePlace, costsTime, kindChip, titleOf, trend, whereItLies } from "../parts/findings.js";
import { counted, duration, figure, placeInCode, when } from "../parts/format.js";
import { byWhom, forWhom, isLocked, muteLabel, statusChip, toggleMuted } from "../parts/muting.js";
import { backLink, tiles } from "../parts/page.js";
import { Table } from "../parts/table.js";
import { showChat } from "../shell/layout.js";
import { recentCounts } from "./problems.js";
import { REQUEST_COLUMNS } from "./requests.js";

export async function problemView(view, id) {
  const load = () => call("GET", path`problems/${id}`);
  let problem = await load();
  view.select({ problem: id });

  const explain = () => {
    showChat();
    ask(`Explain this problem in ${problem.route} (${titleOf(problem.kind)}), and how to fix it.`);
  };
  const readReport = async () => (await request("GET", path`problems/${id}/report`)).text();
  const mute = element("button", { onclick: oneAtATime(() => toggleMuted(problem, view).then(refresh)) });
  const markFixed = () =>
    view.attempt(async () => {
      const wasFixed = problem.status === "fixed";
      await call("PATCH", path`problems/${id}`, { status: wasFixed ? "open" : "fixed" });
      return wasFixed ? "Reopened." : "Marked fixed. It reopens if it returns.";
    });
  const mark = element("button", { onclick: oneAtATime(() => markFixed().then(refresh)) });
  const example = element("a.button", {}, icon("trace"), "Open an example");
  const askButton = element("button.primary.needs-chat", { onclick: explain }, icon("chat"), "Ask the copilot");
  const report = copyButton("Copy bug report", readReport);
  const actions = element("div.actions", {}, askButton, example, report, mark, mute);
  const examples = new Table({ label: "Examples", columns: REQUEST_COLUMNS, keyOf: (trace) => trace.id });
  const examplesSection = section("Examples", examples.element);
  const [above, below] = [element("div.stack"), element("div.stack")];
  view.root.append(backLink("Problems", "problems"), above, actions, below, examplesSection);

  function draw(loaded) {
    problem = loaded;
    drawParts(above, problem, [title, verdict, whatToDo]);
    drawParts(below, problem, [evidence, figures, stepsThere, waiting, history]);
    mute.textContent = muteLabel(problem);
    mark.textContent = problem.status === "fixed" ? "Reopen" : "Mark fixed";
    mute.hidden = mark.hidden = isLocked(problem);
    example.hidden = examplesSection.hidden = !problem.examples.length;
    example.href = path`#/requests/${problem.examples[0]?.id}`;
    examples.show(problem.examples);
  }

  draw(problem);
  const refresh = view.live(load, draw);
}

/** A part that looks as it did stays, so that a new occurrence does not take away what the reader has selected. */
function drawParts(parent, problem, parts) {
  const drawn = parts.map((part) => ({ name: part.name, node: part(problem) })).filter(({ node }) => node);
  const items = drawn.map((part) => ({ ...part, looks: part.node.outerHTML }));
  drawList(
    parent,
    items,
    ({ name }) => name,
    ({ node }) => node,
  );
}

const section = (name, ...parts) => element("section.stack", { ariaLabel: name }, element("h3", {}, name), ...parts);

function title(problem) {
  const chips = element("p", {}, kindChip(problem.kind), statusChip(problem), whereItLies(problem));
  const locked = isLocked(problem) && element("p.aside", {}, "Only a maintainer can unmute it.");
  return element("div.problem-title", {}, chips, element("h2", {}, problem.route || problem.service), locked);
}

/** How the proof stands, in sight of one who has just made the change. */
function verdict(problem) {
  const { fix, clean_runs: cleanRuns } = problem;
  if (fix?.by) return element("p.fixed-note", {}, `Marked fixed${byWhom(fix.by)} (${when(fix.at)}).`);
  if (fix) return element("p.fixed-note", {}, `Fixed (${when(fix.at)}). ${whatChanged(problem)}`);
  return cleanRuns > 0 && element("p.proving", {}, `Since the change, ${counted(cleanRuns, "run")} without it.`);
}

/** A request that no longer fails often takes longer, and that is no measure of its fix. */
function whatChanged(problem) {
  const { fix, count } = problem;
  if (costsTime(problem)) return `It took ${duration(fix.before_ms)}, and now takes ${duration(fix.after_ms)}.`;
  return `It had shown ${counted(count, "time")}, and no longer does (${counted(fix.clean_runs, "clean run")}).`;
}

function whatToDo({ code, remedy, plan, advice, subject_is_query: isQuery }) {
  const isInTheDatabase = remedy?.change && !remedy.file;
  const place = remedy?.file ? remedy : code;
  return element(
    "div.stack.what-to-do",
    {},
    remedy?.file && element("h3", {}, "The line to change"),
    !isInTheDatabase && (place ? lineOfCode(place) : isQuery && howToGetTheLine()),
    remedy?.change && element("h3", {}, "The change"),
    remedy?.change && snippet(remedy.change),
    element("p.advice", {}, element("b", {}, "How to fix it"), ...withCode(advice)),
    plan && codeBlock(plan, "Plan"),
  );
}

/** Every query has a line that runs it. A layout shift, for one, has none. */
function howToGetTheLine() {
  const command = element("code", {}, "tabmate trace");
  return element("p.aside", {}, "The trace does not name the line. Start the app with ", command, ", and it will.");
}

function lineOfCode(code) {
  // As an editor's "go to file" takes it.
  const fileAndLine = code.file ? placeInCode({ ...code, function: null }) : code.function;
  const button = copyButton("Copy", () => fileAndLine);
  return element("div.line-of-code", {}, icon("code"), element("code", {}, ...breakablePlace(code)), button);
}

function evidence({ detail, code, remedy, subject, route }) {
  const runsElsewhere = code && remedy?.change && placeInCode(code) !== placeInCode(remedy);
  const place = runsElsewhere && element("p.aside", {}, "It runs at ", element("code", {}, placeInCode(code)), ".");
  return section("Evidence", element("p", {}, detail), subject !== route && snippet(subject), place);
}

function figures(problem) {
  const recent = recentCounts(problem);
  return tiles({
    ...(costsTime(problem) && { "Time at stake": duration(problem.saving_ms) }),
    "Times seen": figure(problem.count),
    "Last seen": when(problem.last_seen),
    [recent.period]: trend(recent),
  });
}

function stepsThere({ steps = [] }) {
  const list = element("ol.steps", {}, ...steps.map((step) => element("li", {}, step)));
  return steps.length > 0 && section("Steps that led there", list);
}

function waiting({ waiting_for: waitingFor }) {
  return waitingFor && section("“Fixed” waits for", element("p.waiting", {}, waitingFor));
}

function history({ history: changes }) {
  const item = (change) =>
    element(`li.${change.event}`, {}, element("span", {}, happened(change)), element("time", {}, when(change.at)));
  return section("History", element("ol.history", {}, ...changes.map(item)));
}

function happened({ event, by, audience }) {
  const words = {
    found: "First seen",
    fixed: by ? "Marked fixed" : "Fixed, as its runs proved",
    reopened: by ? "Reopened" : "Came back",
    muted: "Muted",
    unmuted: "Unmuted",
  };
  return words[event] + forWhom(audience) + byWhom(by);
}
