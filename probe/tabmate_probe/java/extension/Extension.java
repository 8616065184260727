package tabmate.extension;

import io.opentelemetry.javaagent.bootstrap.InstrumentationHolder;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizer;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizerProvider;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tabmate.hooks.Hooks;

/** Adds the probe to the agent. If the agent is the app's own, none of its settings is changed. */
public final class Extension implements AutoConfigurationCustomizerProvider {
    // These would take over an SDK inside the app, or write to its logs and metrics.
    private static final List<String> INTRUSIVE = List.of(
        "opentelemetry-api", "opentelemetry-instrumentation-api", "logback-mdc", "log4j-mdc", "log4j-context-data",
        "jboss-logmanager-mdc", "logback-appender", "log4j-appender", "jboss-logmanager-appender",
        "java-util-logging", "micrometer", "runtime-telemetry");

    @Override
    public void customize(AutoConfigurationCustomizer agent) {
        Plan plan = new Plan(System.getenv("TABMATE_JAVA"));
        OwnCode code = new OwnCode(plan.root());
        InstrumentationHolder.getInstrumentation().addTransformer(code);
        boolean isPrivate = Boolean.getBoolean("tabmate.agent.private");
        Sender sender = new Sender(plan.endpoint(), new Encoder(plan, code));
        Recorder recorder = new Recorder(code, sender, isPrivate ? new Inputs(plan.keyFile()) : null, plan);
        Hooks.listen(recorder.loads());
        agent.addTracerProviderCustomizer((provider, settings) -> provider.addSpanProcessor(recorder));
        if (isPrivate) {
            agent.addPropertiesCustomizer(settings -> privateSettings());
            agent.addPropagatorCustomizer((propagator, settings) -> new Propagator(propagator));
        }
    }

    /** They win over the environment's, which are meant for an SDK inside the app. */
    private static Map<String, String> privateSettings() {
        Map<String, String> settings = new HashMap<>();
        for (String signal : List.of("traces", "metrics", "logs")) {
            settings.put("otel." + signal + ".exporter", "none");
        }
        for (String name : INTRUSIVE) {
            settings.put("otel.instrumentation." + name + ".enabled", "false");
        }
        settings.put("otel.sdk.disabled", "false");
        settings.put("otel.traces.sampler", "always_on");
        settings.put("otel.propagators", "tracecontext");
        settings.put("otel.instrumentation.common.db-statement-sanitizer.enabled", "true");
        settings.put("otel.instrumentation.http.server.capture-request-headers", String.join(",", Inputs.HEADERS));
        settings.put("otel.instrumentation.http.server.capture-response-headers", "content-type");
        return settings;
    }
}
