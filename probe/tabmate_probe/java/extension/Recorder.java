package tabmate.extension;

import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.Span;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.context.Context;
import io.opentelemetry.sdk.common.CompletableResultCode;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SpanProcessor;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;

/** Gives each call its line as it starts, and each request its facts as it ends. */
final class Recorder implements SpanProcessor {
    private static final Pattern DATA_ACCESS = Pattern.compile("io\\.opentelemetry\\.(?:jdbc|hibernate|spring-data)");
    private static final AttributeKey<String> STATEMENT = AttributeKey.stringKey("db.query.text");
    private static final AttributeKey<String> OLD_STATEMENT = AttributeKey.stringKey("db.statement");
    private static final int MOST_OPEN = 100_000; // a library may never end some

    private final Map<String, Recorded> open = new ConcurrentHashMap<>();
    private final Loads loads = new Loads(this::currentRequest);
    private final AtomicBoolean hasFailed = new AtomicBoolean();
    private final OwnCode code;
    private final Sampler sampler;
    private final Sender sender;
    private final Inputs inputs; // null under the app's own agent, which does not record who asked
    private final boolean sendsAtOnce;

    Recorder(OwnCode code, Sender sender, Inputs inputs, Plan plan) {
        this.code = code;
        sampler = new Sampler(open.values(), code);
        this.sender = sender;
        this.inputs = inputs;
        sendsAtOnce = plan.sendsAtOnce();
    }

    Loads loads() {
        return loads;
    }

    @Override
    public void onStart(Context context, ReadWriteSpan span) {
        try {
            Recorded recorded = begin(span);
            if (open.size() < MOST_OPEN) {
                open.put(span.getSpanContext().getSpanId(), recorded);
            }
            if (recorded.request != null) {
                recorded.request.spanBegan();
            }
            SpanKind kind = span.getKind();
            if (recorded.request != null && (kind == SpanKind.CLIENT || kind == SpanKind.PRODUCER)) {
                describeCall(recorded);
            } else if (kind == SpanKind.SERVER) {
                recorded.added.put("test.case.name", JunitHooks.currentTest());
                sampler.start();
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError error) {
            report(error);
        }
    }

    @Override
    public void onEnd(ReadableSpan span) {
        try {
            Recorded recorded = open.remove(span.getSpanContext().getSpanId());
            if (recorded == null || recorded.request == null) {
                return;
            }
            boolean isCall = span.getKind() == SpanKind.CLIENT || span.getKind() == SpanKind.PRODUCER;
            recorded.request.spanEnded(isCall && !isDataAccess(span));
            if (recorded.isTheRequest) {
                describeRequest(recorded);
            }
            recorded.added.compute("tabmate.own_time", (name, none) -> recorded.ownTime.encoded());
            sender.add(recorded);
            if (recorded.isTheRequest && sendsAtOnce) {
                sender.flush();
            }
        } catch (RuntimeException | LinkageError error) {
            report(error);
        }
    }

    @Override
    public boolean isStartRequired() {
        return true;
    }

    @Override
    public boolean isEndRequired() {
        return true;
    }

    @Override
    public CompletableResultCode shutdown() {
        sender.close();
        return CompletableResultCode.ofSuccess();
    }

    private Recorded begin(ReadableSpan span) {
        boolean isServed = span.getKind() == SpanKind.SERVER || span.getKind() == SpanKind.CONSUMER;
        Recorded parent = isServed ? null : open.get(span.getParentSpanContext().getSpanId());
        if (parent != null) {
            return new Recorded(span, parent.request, false);
        }
        // Such as a migration, or a test's seeding.
        boolean isOutside = !span.getParentSpanContext().isValid() && isDataAccess(span);
        boolean isTheRequest = isServed || !span.getParentSpanContext().isValid();
        return new Recorded(span, isOutside ? null : new Request(), isTheRequest);
    }

    private static boolean isDataAccess(ReadableSpan span) {
        return DATA_ACCESS.matcher(span.getInstrumentationScopeInfo().getName()).lookingAt();
    }

    private void describeCall(Recorded call) throws ReflectiveOperationException {
        Site site = code.here();
        if (site != null) {
            call.added.putAll(site.attributes());
        }
        String statement = call.span.getAttribute(STATEMENT);
        statement = statement == null ? call.span.getAttribute(OLD_STATEMENT) : statement;
        if (statement != null) {
            call.added.putAll(loads.query(call.span.getSpanContext().getSpanId(), statement, site));
        }
    }

    private void describeRequest(Recorded request) {
        request.added.put("tabmate.rows", request.request.end());
        request.added.put("tabmate.code", code.listing());
        if (inputs != null && request.span.getKind() == SpanKind.SERVER) {
            request.added.put("tabmate.input", inputs.digest(request.span.toSpanData().getAttributes()));
        }
    }

    private Request currentRequest() {
        Recorded current = open.get(Span.current().getSpanContext().getSpanId());
        return current == null ? null : current.request;
    }

    private void report(Throwable error) {
        if (!hasFailed.getAndSet(true)) {
            System.err.println("tabmate: The probe could not describe a span, and the app goes on: " + error);
        }
    }
}
