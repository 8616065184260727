// The largest paint and the worst layout shift, by Google's definitions.

import { onCLS } from "web-vitals/attribution/onCLS.js";
import { onLCP } from "web-vitals/attribution/onLCP.js";
import { actionAt, prolong, sees } from "./actions.js";
import { isExtension } from "./frames.js";
import { canObserve, safely } from "./guard.js";
import { selector } from "./labels.js";
import { address } from "./privacy.js";

const SMALLEST_SHIFT = 0.02;
const EARLIEST_LATE_PAINT_MS = 1000;
const SIDEBAR = "extension";

/** @param {import("web-vitals").LCPMetricWithAttribution} metric */
function painted({ value, attribution: parts, navigationType }) {
  if (navigationType === "back-forward-cache") return;
  const action = actionAt(0);
  if (action.kind !== "load" && value < EARLIEST_LATE_PAINT_MS) return;
  action.paint = {
    element: parts.target ?? "",
    address: parts.url?.startsWith("http") ? address(parts.url) : "",
    first_byte: parts.timeToFirstByte,
    load_delay: parts.resourceLoadDelay,
    load: parts.resourceLoadDuration,
    render_delay: parts.elementRenderDelay,
  };
  prolong(action, value);
}

/** @param {import("web-vitals").CLSMetricWithAttribution} metric */
function shifted({ value, entries, attribution: { largestShiftTarget: element = "" } }) {
  const time = entries.at(-1)?.startTime ?? 0;
  if (value < SMALLEST_SHIFT || element === SIDEBAR) return;
  const action = actionAt(time);
  action.shift = { start: time - action.began, score: value, element };
  prolong(action, time);
}

export function watchVitals() {
  const options = {
    reportAllChanges: true,
    generateTarget: safely((/** @type {Node | null} */ node) =>
      node instanceof HTMLIFrameElement && isExtension(node.src) ? SIDEBAR : selector(node),
    ),
  };
  if (document.hidden) return; // a page that loads in the background paints when its user comes
  if (canObserve("largest-contentful-paint")) {
    sees.push("paints");
    onLCP(safely(painted), options);
  }
  if (canObserve("layout-shift")) {
    sees.push("shifts");
    onCLS(safely(shifted), options);
  }
}
