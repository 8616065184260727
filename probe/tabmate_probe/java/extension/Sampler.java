package tabmate.extension;

import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.SpanKind;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;

/** Looks at the stack of each thread whose innermost span has been open for a while, to find where its time goes. */
final class Sampler {
    private static final int INTERVAL_MS = 25;
    private static final int MOST_THREADS = 25;
    private static final long NANOS_IN_MS = 1_000_000;
    private static final long LONGEST_MS = 120_000;

    private final Collection<Recorded> open;
    private final OwnCode code;
    private final AtomicBoolean isRunning = new AtomicBoolean();

    Sampler(Collection<Recorded> open, OwnCode code) {
        this.open = open;
        this.code = code;
    }

    void start() {
        if (!isRunning.getAndSet(true)) {
            Threads.start("tabmate-sampler", this::run);
        }
    }

    private void run() {
        try {
            for (long last = System.nanoTime(); true;) {
                Thread.sleep(INTERVAL_MS);
                long now = System.nanoTime();
                sample(last, now);
                last = now;
            }
        } catch (InterruptedException error) {
            isRunning.set(false);
        }
    }

    private void sample(long last, long now) {
        Map<Thread, Recorded> innermost = new HashMap<>();
        open.forEach(span -> innermost.merge(span.thread, span, (one, other) -> one.began > other.began ? one : other));
        innermost.values().stream()
            .filter(span -> span.request != null && span.span.getKind() != SpanKind.CLIENT && !span.ownTime.isLost())
            .filter(span -> span.began < last && now - span.began < LONGEST_MS * NANOS_IN_MS)
            .sorted(Comparator.comparingLong(span -> -span.began))
            .limit(MOST_THREADS)
            .forEach(span -> look(span, (now - last) / NANOS_IN_MS));
    }

    private void look(Recorded span, long ms) {
        StackTraceElement[] stack = span.thread.getStackTrace();
        if (span.span.hasEnded()) {
            return;
        }
        boolean isServing = false;
        boolean isLoading = false; // a first request loads thousands of classes, and no line is to blame for that
        for (StackTraceElement frame : stack) {
            String type = frame.getClassName();
            isServing |= type.endsWith("Servlet") || type.endsWith("FilterChain") || type.endsWith("CoyoteAdapter");
            isLoading |= type.equals("java.lang.ClassLoader") || frame.getMethodName().equals("<clinit>");
        }
        if (isServing) {
            span.ownTime.add(isLoading ? null : code.nearestIn(stack), ms);
        } else {
            span.ownTime.lose();
        }
    }
}
