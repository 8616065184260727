package tabmate.extension;

import io.opentelemetry.javaagent.bootstrap.http.HttpServerResponseCustomizer;
import io.opentelemetry.javaagent.bootstrap.http.HttpServerResponseMutator;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.Span;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.ReadableSpan;

/** Tells a browser its request's trace. A servlet's response comes here before the app has it, and so with no route. */
public final class ServerTiming implements HttpServerResponseCustomizer {
    private static final AttributeKey<String> USER_AGENT = AttributeKey.stringKey("user_agent.original");

    private final boolean isWanted = new Plan(System.getenv("TABMATE_JAVA")).servesPages();

    @Override
    public <T> void customize(Context context, T response, HttpServerResponseMutator<T> mutator) {
        Span span = Span.fromContext(context);
        String client = span instanceof ReadableSpan ? ((ReadableSpan) span).getAttribute(USER_AGENT) : null;
        if (isWanted && client != null && client.startsWith("Mozilla/")) {
            SpanContext ids = span.getSpanContext();
            String traceparent = "00-" + ids.getTraceId() + "-" + ids.getSpanId() + "-01";
            mutator.appendHeader(response, "Server-Timing", "traceparent;desc=\"" + traceparent + "\"");
        }
    }
}
