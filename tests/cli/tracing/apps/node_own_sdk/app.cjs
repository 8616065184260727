// Sends to the vendor named on the command line, ignores /health, and samples all but /dropped.
const { trace } = require("@opentelemetry/api");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { NodeSDK, tracing } = require("@opentelemetry/sdk-node");

const root = { shouldSample: (...[, , , , attributes]) => ({ decision: attributes["http.target"] === "/dropped" ? 0 : 2 }) };
const sdk = new NodeSDK({
  serviceName: "named-in-code",
  sampler: new tracing.ParentBasedSampler({ root }),
  traceExporter: new OTLPTraceExporter({ url: `${process.argv[2]}/v1/traces` }),
  instrumentations: [
    new HttpInstrumentation({ ignoreIncomingRequestHook: (request) => request.url === "/health" }),
  ],
});
sdk.start();

const server = require("node:http").createServer((request, response) => {
  trace.getTracer("app").startActiveSpan(`work for ${request.url}`, async (span) => {
    span.setAttribute("code.function.name", "work");
    if (request.url === "/dropped") await (await fetch(`http://${request.headers.host}/health`)).text();
    span.end();
    response.end(String(request.headers.traceparent));
  });
});

server.listen(0, "127.0.0.1", async () => {
  for (const page of ["/kept", "/dropped", "/health"]) {
    console.log(await (await fetch(`http://127.0.0.1:${server.address().port}${page}`)).text());
  }
  await sdk.shutdown();
  server.close();
});
