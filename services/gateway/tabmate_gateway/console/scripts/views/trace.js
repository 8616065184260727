// One trace: its waterfall, in a frame. While it is open, questions are about it.

import { call, path } from "../api.js";
import { element, icon } from "../parts/dom.js";
import { backLink } from "../parts/page.js";
import { acceptDrops } from "./upload.js";

export async function traceView(view, id) {
  view.selection = { trace: id };
  const { waterfall } = await call("GET", path`traces/${id}`);
  // The gateway may know itself by another address than the browser does.
  waterfallView(view, waterfall.split("/").at(-1));
}

/** A link in the chat holds only the waterfall's token. */
export function waterfallView(view, token) {
  const { span } = view.query;
  const address = path`waterfalls/${token}` + (span ? path`#span-${span}` : "");
  const frame = element("iframe", { id: "waterfall", title: "Waterfall", src: address });
  frame.onload = () => {
    const page = frame.contentDocument;
    if (!page) return;
    acceptDrops(page);
    view.selection.trace ??= page.body.dataset.trace;
  };
  const newTab = element("a.button.quiet", { href: address, target: "_blank", rel: "noreferrer" }, icon("out"), "New tab");
  const bar = element("div.bar", {}, backLink("Requests", "#/requests"), element("span.aside", {}, "Questions in the chat are about this request."), newTab);
  view.root.className = "framed";
  view.root.append(bar, frame);
}
