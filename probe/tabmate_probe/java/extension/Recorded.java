package tabmate.extension;

import io.opentelemetry.sdk.trace.ReadableSpan;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A span with what the probe adds to it. That is kept apart, so that the app's own exporter sees none of it. */
final class Recorded {
    final ReadableSpan span;
    /** Null outside any request or task. */
    final Request request;
    final boolean isTheRequest;
    final Map<String, Object> added = new ConcurrentHashMap<>();
    final Thread thread = Thread.currentThread();
    final long began = System.nanoTime();
    final OwnTime ownTime = new OwnTime();

    Recorded(ReadableSpan span, Request request, boolean isTheRequest) {
        this.span = span;
        this.request = request;
        this.isTheRequest = isTheRequest;
    }
}
