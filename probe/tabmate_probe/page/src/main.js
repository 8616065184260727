// The page script. `analysis/formats/page_report.py` describes what it sends.

import { flush, watchPageLife } from "./actions.js";
import { watchFaults } from "./faults.js";
import { watchFreezes } from "./freezes.js";
import { listen, safely } from "./guard.js";
import { watchInput } from "./input.js";
import { watchRequests } from "./requests.js";
import { watchScripts } from "./scripts.js";
import { shareView } from "./view.js";
import { watchVitals } from "./vitals.js";

const NAME = Symbol.for("tabmate");

function start() {
  const parts = [watchPageLife, watchInput, watchRequests, watchScripts, watchFaults, watchFreezes, watchVitals];
  if (settings.readPage && window === top) parts.push(shareView);
  for (const part of parts) safely(part)();
}

if (!(NAME in window)) {
  Object.defineProperty(window, NAME, { value: { flush } });
  // Nobody may ever look at a page that is being prerendered.
  if (document.prerendering) listen(document, "prerenderingchange", start);
  else start();
}
