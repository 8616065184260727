// How to connect the extension and an app, with this gateway's own address.

import { GATEWAY } from "../api.js";
import { snippet } from "../parts/actions.js";
import { element, fromTemplate } from "../parts/dom.js";
import { heading } from "../parts/page.js";
import { traceCommand } from "./first-steps.js";

const EXPORTER = `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${GATEWAY}/v1/traces
OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf`;

export function extensionView(view) {
  const steps = fromTemplate("extension");
  steps.getElementById("address").append(snippet(GATEWAY));
  steps.getElementById("command").append(traceCommand());
  steps.getElementById("otlp").append(snippet(EXPORTER));
  const lede = "With the Browser Copilot extension, this copilot sits beside your app, and can watch and act on it.";
  view.root.append(element("div.stack.reading", {}, heading("Put it in every tab", lede), steps));
}
