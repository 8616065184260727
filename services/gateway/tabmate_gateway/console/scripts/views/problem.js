// One problem: where it is in the code, what to do about it, and the requests that show it.

import { call, path, request } from "../api.js";
import { ask } from "../chat/conversation.js";
import { codeBlock, copyButton, oneAtATime, snippet } from "../parts/actions.js";
import { drawList, element, icon } from "../parts/dom.js";
import { kindChip, statusChip, titleOf, trend } from "../parts/findings.js";
import { duration, figure, placeInCode, when } from "../parts/format.js";
import { backLink, tiles } from "../parts/page.js";
import { Table } from "../parts/table.js";
import { showChat } from "../shell/layout.js";
import { muteLabel, recentCounts, toggleMuted } from "./problems.js";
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
  const askButton = element("button.primary", { onclick: explain }, icon("chat"), "Ask the copilot");
  const report = copyButton("Copy bug report", readReport);
  const actions = element("div.actions", {}, askButton, example, report, mark, mute);
  const [title, figures] = [element("div.problem-title"), element("div.stack")];
  const examples = new Table({ label: "Examples", columns: REQUEST_COLUMNS, keyOf: (trace) => trace.id });
  const examplesTitle = element("h3", {}, "Examples");
  const back = backLink("Problems", "#/problems");
  const [change, detail] = [element("div.stack"), element("p.lede")];
  const evidence = element("div.stack", {}, element("h3", {}, "Evidence"), detail, ...whatRuns(problem));
  view.root.append(back, title, change, actions, evidence, figures, examplesTitle, examples.element);

  function draw(loaded) {
    problem = loaded;
    const chips = element("p", {}, kindChip(problem.kind), statusChip(problem.status), problem.service);
    const name = element("h2", {}, problem.route || problem.service);
    title.replaceChildren(chips, name);
    detail.textContent = problem.detail;
    // Only when it differs, so that a new occurrence does not take away what the reader has selected.
    const { code, remedy, plan, advice } = problem;
    drawList(change, [{ code, remedy, plan, advice }], JSON.stringify, whatToDo);
    mute.textContent = muteLabel(problem);
    mark.textContent = problem.status === "fixed" ? "Reopen" : "Mark fixed";
    example.hidden = examplesTitle.hidden = !problem.examples.length;
    example.href = path`#/requests/${problem.examples[0]?.id}`;
    figures.replaceChildren(...history(problem));
    examples.show(problem.examples);
  }

  draw(problem);
  const refresh = view.live(load, draw);
}

function whatToDo({ code, remedy, plan, advice }) {
  const isInTheDatabase = remedy?.change && !remedy.file;
  return element(
    "div.stack.what-to-do",
    {},
    !isInTheDatabase && lineOfCode(remedy?.file ? remedy : code),
    remedy?.change && snippet(remedy.change),
    element("p.advice", {}, element("b", {}, "How to fix it"), ...withCode(advice)),
    plan && codeBlock(plan, "Plan"),
  );
}

const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));

function whatRuns({ code, remedy, subject, route }) {
  const runsElsewhere = code && remedy?.change && placeInCode(code) !== placeInCode(remedy);
  const place = runsElsewhere && element("p.aside", {}, "It runs at ", element("code", {}, placeInCode(code)), ".");
  return [subject !== route && snippet(subject), place].filter(Boolean);
}

function lineOfCode(code) {
  if (!code) {
    const command = element("code", {}, "tabmate trace");
    return element("p.aside", {}, "The trace does not name the line. Start the app with ", command, ", and it will.");
  }
  // As an editor's "go to file" takes it.
  const fileAndLine = code.file ? placeInCode({ ...code, function: null }) : code.function;
  const button = copyButton("Copy", () => fileAndLine);
  return element("div.line-of-code", {}, icon("code"), element("code", {}, placeInCode(code)), button);
}

function history(problem) {
  const recent = recentCounts(problem);
  const all = tiles({
    "Time at stake": duration(problem.saving_ms),
    Requests: figure(problem.count),
    "First seen": when(problem.first_seen),
    "Last seen": when(problem.last_seen),
    [recent.period]: trend(recent),
  });
  return [standing(problem), all];
}

function standing({ fix, waiting_for: waitingFor }) {
  if (!fix) return element("p.advice.waiting", {}, element("b", {}, "Before it counts as fixed"), waitingFor);
  if (fix.by) return element("p.fixed-note", {}, `Marked fixed by ${fix.by} (${when(fix.at)}).`);
  const [before, after] = [fix.before_ms, fix.after_ms].map(duration);
  return element("p.fixed-note", {}, `Fixed (${when(fix.at)}). The request took ${before}, and now takes ${after}.`);
}
