// One trace: its waterfall, in a frame. While it is open, questions are about it.

import { call, GATEWAY, path, request, tokenOf, withQuery } from "../api.js";
import { copyButton, deleteButton, oneAtATime } from "../parts/actions.js";
import { element, icon } from "../parts/dom.js";
import { backLink } from "../parts/page.js";
import { go } from "../shell/router.js";
import { isSignedIn } from "../shell/sign-in.js";
import { deleteTrace } from "./requests.js";
import { sharing } from "./sharing.js";
import { acceptDrops } from "./upload.js";

export async function traceView(view, id) {
  view.takeKeyboard();
  view.select({ trace: id });
  const trace = await call("GET", path`traces/${id}`);
  await drawWaterfall(view, tokenOf(trace), trace);
}

/** A link in the chat holds only the waterfall's token. */
export async function waterfallView(view, token) {
  view.takeKeyboard();
  await drawWaterfall(view, token);
}

async function drawWaterfall(view, token, known) {
  const fragment = view.query.span ? path`#span-${view.query.span}` : "";
  // A frame cannot send a bearer token, so it loads an empty page, which reads `data` from this element.
  const data = await (await request("GET", path`waterfalls/${token}/data`)).text();
  const frame = element("iframe", { id: "waterfall", title: "Waterfall", src: `waterfalls/frame${fragment}`, data });
  const back = wayBack(view);
  back.classList.add("needs-problems");
  const copy = copyButton("Copy link", () => `${GATEWAY}/#/${view.address}`);
  copy.classList.add("quiet");
  // A sign-in is kept for one tab, so a new tab would only ask for it again.
  const outside = isSignedIn() ? await sharing(view, token) : newTab(path`waterfalls/${token}` + fragment);
  const bar = element("div.bar", {}, back, outside, copy);

  frame.onload = async () => {
    const page = frame.contentDocument;
    if (!page) return;
    acceptDrops(page);
    passKeys(view.root, page);
    const trace = known ?? (await findTrace(page.body.dataset.trace, token));
    if (!trace) return;
    view.select({ trace: trace.id });
    const remove = async () => {
      if (!(await deleteTrace(trace))) return "";
      go(back.hash);
      return `Deleted ${trace.name}.`;
    };
    const onclick = oneAtATime(() => view.attempt(remove));
    bar.append(deleteButton(trace.name, onclick));
  };
  view.root.className = "framed";
  view.root.append(bar, frame);
}

/** To the problem that it is an example of, if the reader came from there. */
function wayBack({ previous = "" }) {
  return previous.startsWith("problems/") ? backLink("Problem", previous) : backLink("Requests", "requests");
}

const newTab = (href) => element("a.button.quiet", { href, target: "_blank" }, icon("out"), "New tab");

/** The waterfall gets the keyboard unless the reader has gone elsewhere, and its keys also work from the bar. */
function passKeys(root, page) {
  if (document.activeElement === root) page.getElementById("rows").focus({ preventScroll: true });
  root.onkeydown = (event) => {
    if (!page.body.dispatchEvent(new KeyboardEvent("keydown", event))) event.preventDefault();
  };
}

/** There is none if the trace has just expired, or for an API key that may not list traces. */
async function findTrace(traceId, token) {
  if (!traceId) return undefined;
  const { traces = [] } = await call("GET", withQuery("traces", { q: traceId })).catch(() => ({}));
  return traces.find((trace) => tokenOf(trace) === token) ?? traces.find((trace) => trace.id === traceId);
}
