// One trace: its waterfall, in a frame. While it is open, questions are about it.

import { call, path, withQuery } from "../api.js";
import { element, icon } from "../parts/dom.js";
import { backLink } from "../parts/page.js";
import { acceptDrops } from "./upload.js";

// The gateway may know itself by another address than the browser does.
const tokenOf = ({ waterfall }) => waterfall.split("/").at(-1);

export async function traceView(view, id) {
  view.select({ trace: id });
  waterfallView(view, tokenOf(await call("GET", path`traces/${id}`)));
}

/** A link in the chat holds only the waterfall's token. */
export function waterfallView(view, token) {
  const { span } = view.query;
  const address = path`waterfalls/${token}` + (span ? path`#span-${span}` : "");
  const frame = element("iframe", { id: "waterfall", title: "Waterfall", src: address });
  frame.onload = async () => {
    const page = frame.contentDocument;
    if (!page) return;
    acceptDrops(page);
    if (view.selection.trace) return;
    const trace = await findId(page.body.dataset.trace, token);
    if (trace) view.select({ trace });
  };
  const newTab = element("a.button.quiet", { href: address, target: "_blank" }, icon("out"), "New tab");
  view.root.className = "framed";
  view.root.append(element("div.bar", {}, backLink("Requests", "#/requests"), newTab), frame);
}

/** There is none if the trace has expired, or if the link came from somebody else. */
async function findId(traceId, token) {
  if (!traceId) return undefined;
  const { traces = [] } = await call("GET", withQuery("traces", { q: traceId })).catch(() => ({}));
  const found = traces.find((trace) => tokenOf(trace) === token) ?? traces.find((trace) => trace.id === traceId);
  return found?.id;
}
