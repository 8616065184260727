// What stands in place of the problems until there is one.

import { GATEWAY } from "../api.js";
import { snippet } from "../parts/actions.js";
import { element } from "../parts/dom.js";
import { counted } from "../parts/format.js";
import { heading } from "../parts/page.js";
import { isSignedIn, mayUse } from "../shell/sign-in.js";
import { uploadArea } from "./upload.js";

const USUAL_GATEWAY = "http://localhost:8000";

export function traceCommand() {
  const option = GATEWAY === USUAL_GATEWAY ? "" : ` --url ${GATEWAY}`;
  const token = isSignedIn() ? " --token API_KEY" : "";
  return snippet(`tabmate trace${option}${token} -- python manage.py runserver`);
}

/** `show` takes the number of requests that have come, and hides all this without one. */
export function firstSteps() {
  const waiting = element("p.waiting-line", { role: "status" });
  const lede = "Start your app with this in front of its usual command, and click through it.";
  const whose = "The key must be one that may export. Its owner and the maintainers see what it sends.";
  const command = [traceCommand(), isSignedIn() && element("p.aside", {}, whose)];
  const title = heading("No problems yet", lede);
  const upload = mayUse("chat") && uploadArea();
  const steps = element("div.stack.reading", { hidden: true }, title, ...command, waiting, upload);
  const show = (requests) => {
    steps.hidden = requests === undefined;
    waiting.classList.toggle("arrived", requests > 0);
    if (!requests) return waiting.replaceChildren("Waiting for the first span…");
    const link = element("a", { href: "#/requests" }, counted(requests, "request"));
    waiting.replaceChildren(element("span", {}, "Spans are arriving: ", link, " so far, and nothing wrong."));
  };
  return { element: steps, show };
}
