// An answer's typed events as elements.

import { snippet } from "../parts/actions.js";
import { element } from "../parts/dom.js";
import { markdown } from "../parts/markdown.js";
import { chart } from "./chart.js";

const ENDINGS = { stopped: "Stopped.", length: "The answer reached its length limit." };
const APPROVALS = {
  asked: "This runs only if you approve it",
  approved: "Approved",
  dropped: "Not approved, so it was not run",
  expired: "The approval came too late, so it was not run",
};
const UNSEEN = /(?![ \n])[\p{C}\p{Z}]/gu;
const MARKS = { done: "✓", failed: "✕" };
const SLOW = {
  type: "slow",
  text: "Nothing has come for a while. Still waiting for the model or a tool: you can stop, and ask again.",
};
const aside = (text) => element("p.aside", {}, text);

/** Adds an event to a list in which the model's running text is one event, and so is the plan. */
export function absorb(events, event) {
  const last = events.at(-1);
  if (event.type === "text" && !event.block && last?.type === "text" && !last.block) {
    events[events.length - 1] = { ...last, text: last.text + event.text };
  } else if (event.type === "plan") {
    const at = events.findIndex(({ type }) => type === "plan");
    events[at < 0 ? events.length : at] = { ...event, failed: failedSteps(event, events[at]?.failed ?? []) };
  } else {
    events.push(event);
  }
}

export const hasDecided = ({ events }) => events.some(({ type, state }) => type === "approval" && state !== "asked");

function failedSteps({ change, step }, before) {
  if (change === "failed") return [...before, step];
  return change === "revised" ? before.filter((failed) => failed < step) : before;
}

// An event is never changed, only replaced, so what was drawn for it stays: a reader's selection survives.
const drawn = new WeakMap();

export function drawAnswer(into, { events: received, running, isSlow }) {
  const events = running && isSlow ? [...received, SLOW] : received;
  into.ariaBusy = Boolean(running);
  events.forEach((event, at) => {
    const part = (!["plan", "slow"].includes(event.type) && drawn.get(event)) || drawEvent(event, running);
    drawn.set(event, part);
    if (!into.childNodes[at]) into.append(part);
    else if (into.childNodes[at] !== part) into.childNodes[at].replaceWith(part);
  });
  while (into.childNodes.length > events.length) into.lastChild.remove();
}

function drawEvent(event, running) {
  switch (event.type) {
    case "text":
      return markdown(event.text);
    case "chart":
      return chart(event.options);
    case "plan":
      return plan(event, running);
    case "flow":
      return flow(event.steps);
    case "approval":
      return approval(event);
    case "file":
      return element("h3.file", {}, event.name);
    case "slow":
      return aside(event.text);
    case "error":
      return element("p.error", {}, event.message);
    default:
      return ENDINGS[event.reason] ? aside(ENDINGS[event.reason]) : new Text();
  }
}

function plan({ steps, change, step, failed }, running) {
  const items = steps.map((text, at) => {
    let state = at < step ? "done" : "waiting";
    if (failed.includes(at)) state = "failed";
    else if (change === "started" && at === step && running) state = "running";
    const mark = element("span.mark", { role: "img", ariaLabel: state }, MARKS[state] ?? "");
    return element("li", { className: state }, mark, element("span", {}, text));
  });
  return element("div.plan", {}, element("h3", {}, "Plan"), element("ol", {}, ...items));
}

function approval({ state, calls, source = JSON.stringify({ calls }) }) {
  const title = element("h3", {}, APPROVALS[state]);
  if (state !== "asked") return element("div.approval", {}, title, aside(calls.map(({ tool }) => tool).join(", ")));
  const describe = (call) => [element("code", {}, call.tool), snippet(inPlainSight(call.arguments))];
  const asWritten = (_, value, read) => (typeof value === "number" ? JSON.rawJSON(read.source) : value);
  // A browser without `rawJSON` shows the event itself, which is as exact.
  const shown = JSON.rawJSON ? JSON.parse(source, asWritten).calls.flatMap(describe) : [snippet(source)];
  return element("div.approval.asked", {}, title, ...shown);
}

/** As JSON, with the characters that are invisible or turn text around written as escapes. */
function inPlainSight(values) {
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(values, null, 2).replace(UNSEEN, (character) => character.split("").map(escaped).join(""));
}

function flow(steps) {
  const said = ({ action, selector, value }) => [action, selector, value].filter(Boolean).join(" ");
  const items = steps.map((step) => element("li", {}, element("code", {}, said(step))));
  const intro = aside("In the extension, these steps would now run on your page:");
  return element("div.prose", {}, intro, element("ol", {}, ...items));
}
