// One trace: its waterfall, in a frame. While it is open, questions are about it.

import { call, path, request, withQuery } from "../api.js";
import { element, icon } from "../parts/dom.js";
import { backLink } from "../parts/page.js";
import { isSignedIn } from "../shell/sign-in.js";
import { sharing } from "./sharing.js";
import { acceptDrops } from "./upload.js";

// The gateway may know itself by another address than the browser does.
const tokenOf = ({ waterfall }) => waterfall.split("/").at(-1);

export async function traceView(view, id) {
  view.select({ trace: id });
  await waterfallView(view, tokenOf(await call("GET", path`traces/${id}`)));
}

/** A link in the chat holds only the waterfall's token. */
export async function waterfallView(view, token) {
  const fragment = view.query.span ? path`#span-${view.query.span}` : "";
  // A frame cannot send a bearer token, so it loads an empty page, which reads `data` from this element.
  const data = await (await request("GET", path`waterfalls/${token}/data`)).text();
  const frame = element("iframe", { id: "waterfall", title: "Waterfall", src: `waterfalls/frame${fragment}`, data });
  frame.onload = async () => {
    const page = frame.contentDocument;
    if (!page) return;
    acceptDrops(page);
    if (view.selection.trace) return;
    const trace = await findId(page.body.dataset.trace, token);
    if (trace) view.select({ trace });
  };
  // A sign-in is kept for one tab, so a new tab would only ask for it again.
  const action = isSignedIn() ? await sharing(view, token) : newTab(path`waterfalls/${token}` + fragment);
  view.root.className = "framed";
  view.root.append(element("div.bar", {}, backLink("Requests", "#/requests"), action), frame);
}

const newTab = (href) => element("a.button.quiet", { href, target: "_blank" }, icon("out"), "New tab");

/** There is none if the trace has just expired, or for an API key that may not list traces. */
async function findId(traceId, token) {
  if (!traceId) return undefined;
  const { traces = [] } = await call("GET", withQuery("traces", { q: traceId })).catch(() => ({}));
  const found = traces.find((trace) => tokenOf(trace) === token) ?? traces.find((trace) => trace.id === traceId);
  return found?.id;
}
