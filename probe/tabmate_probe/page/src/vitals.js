// The largest paint and the worst layout shift, by Google's definitions.

import { onLCP } from "web-vitals/attribution/onLCP.js";
import { onCLS } from "web-vitals/onCLS.js";
import { actionAt, prolong, sees } from "./actions.js";
import { isExtension } from "./frames.js";
import { canObserve, safely } from "./guard.js";
import { selector } from "./labels.js";
import { address } from "./privacy.js";

const SMALLEST_SHIFT = 0.02;
const EARLIEST_LATE_PAINT_MS = 1000;

/** @param {import("web-vitals").LCPMetricWithAttribution} metric */
function painted({ value, attribution: parts, navigationType }) {
  if (navigationType === "back-forward-cache") return;
  const action = actionAt(0);
  if (action.kind !== "load" && value < EARLIEST_LATE_PAINT_MS) return;
  const navigation = /** @type {PerformanceNavigationTiming | undefined} */ (parts.navigationEntry);
  action.paint = {
    element: parts.target ?? "",
    address: parts.url?.startsWith("http") ? address(parts.url) : "",
    first_byte: parts.timeToFirstByte,
    load_delay: parts.resourceLoadDelay,
    load: parts.resourceLoadDuration,
    render_delay: parts.elementRenderDelay,
    unbundled: document.querySelector('[src$="/@vite/client"]') ? navigation?.domContentLoadedEventStart : 0,
  };
  prolong(action, value);
}

/** @param {import("web-vitals").CLSMetric} metric */
function shifted({ value, entries }) {
  if (value < SMALLEST_SHIFT) return;
  const { sources } = entries.reduce((one, other) => (one.value > other.value ? one : other));
  const { node = null } = sources.find((source) => source.node instanceof Element) ?? sources[0] ?? {};
  if (node instanceof HTMLIFrameElement && isExtension(node.src)) return; // the sidebar
  const [time, element] = [entries[entries.length - 1].startTime, selector(node)];
  const action = actionAt(time);
  action.shift = { start: time - action.began, score: value, element };
  prolong(action, time);
}

export function watchVitals() {
  const options = { reportAllChanges: true, generateTarget: safely(selector) };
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
