package tabmate.extension;

import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.common.Attributes;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.sdk.trace.data.EventData;
import io.opentelemetry.sdk.trace.data.SpanData;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Spans as OTLP's JSON, with only the attributes that Tabmate reads. */
final class Encoder {
    private static final Set<String> OF_EXCEPTION =
        Set.of("exception.type", "exception.message", "exception.stacktrace");
    private static final AttributeKey<String> STACK = AttributeKey.stringKey("exception.stacktrace");
    private static final AttributeKey<String> QUERY = AttributeKey.stringKey("url.query");
    private static final List<SpanKind> KINDS =
        List.of(SpanKind.INTERNAL, SpanKind.SERVER, SpanKind.CLIENT, SpanKind.PRODUCER, SpanKind.CONSUMER);
    private static final List<StatusCode> STATUSES = List.of(StatusCode.UNSET, StatusCode.OK, StatusCode.ERROR);

    private final Set<String> wanted;
    private final String service;
    private final OwnCode code;

    Encoder(Plan plan, OwnCode code) {
        wanted = plan.attributes();
        service = plan.service();
        this.code = code;
    }

    String encode(List<Recorded> batch, long dropped) {
        Map<String, List<Object>> byScope = new HashMap<>();
        Map<String, Object> resource = new HashMap<>();
        for (Recorded recorded : batch) {
            SpanData span = recorded.span.toSpanData();
            if (span.getKind() == SpanKind.SERVER && !span.getParentSpanContext().isValid()) {
                recorded.added.compute("tabmate.whole", (name, before) -> recorded.request.whole());
            }
            byScope.computeIfAbsent(span.getInstrumentationScopeInfo().getName(), name -> new ArrayList<>())
                .add(span(span, recorded.added));
            if (resource.isEmpty()) {
                resource.putAll(kept(span.getResource().getAttributes(), wanted));
            }
        }
        resource.put("service.name", service);
        resource.put("telemetry.sdk.language", "java");
        if (dropped > 0) {
            resource.put("tabmate.dropped_spans", dropped);
        }
        Object scopes =
            each(byScope.keySet(), name -> Map.of("scope", Map.of("name", name), "spans", byScope.get(name)));
        Object ofProcess = Map.of("resource", Map.of("attributes", attributes(resource)), "scopeSpans", scopes);
        return Json.of(Map.of("resourceSpans", List.of(ofProcess)));
    }

    private Object span(SpanData span, Map<String, Object> added) {
        Map<String, Object> attributes = kept(span.getAttributes(), wanted);
        attributes.putAll(added);
        String query = span.getAttributes().get(QUERY);
        if (query != null && !query.isEmpty()) {
            attributes.computeIfPresent("url.path", (name, path) -> path + "?*");
        }
        Map<String, Object> encoded = ids(span.getSpanContext());
        encoded.put("parentSpanId", span.getParentSpanContext().isValid() ? span.getParentSpanId() : "");
        encoded.put("name", span.getName());
        encoded.put("kind", KINDS.indexOf(span.getKind()) + 1);
        encoded.put("startTimeUnixNano", Long.toString(span.getStartEpochNanos()));
        encoded.put("endTimeUnixNano", Long.toString(span.getEndEpochNanos()));
        encoded.put("attributes", attributes(attributes));
        encoded.put("events", span.getEvents().stream().filter(event -> event.getName().equals("exception"))
            .map(this::exception).collect(Collectors.toList()));
        encoded.put("links", each(span.getLinks(), link -> ids(link.getSpanContext())));
        encoded.put("status", Map.of(
            "code", STATUSES.indexOf(span.getStatus().getStatusCode()), "message", span.getStatus().getDescription()));
        return encoded;
    }

    private Object exception(EventData event) {
        Map<String, Object> attributes = kept(event.getAttributes(), OF_EXCEPTION);
        String stack = event.getAttributes().get(STACK);
        Site site = stack == null ? null : code.deepestIn(stack);
        if (site != null) {
            attributes.putAll(site.attributes());
        }
        return Map.of(
            "name", "exception", "timeUnixNano", Long.toString(event.getEpochNanos()),
            "attributes", attributes(attributes));
    }

    private static Map<String, Object> ids(SpanContext span) {
        return new HashMap<>(Map.of("traceId", span.getTraceId(), "spanId", span.getSpanId()));
    }

    private static Map<String, Object> kept(Attributes attributes, Set<String> names) {
        Map<String, Object> kept = new HashMap<>();
        attributes.forEach((key, value) -> {
            if (names.contains(key.getKey())) {
                kept.put(key.getKey(), value);
            }
        });
        return kept;
    }

    private static Object attributes(Map<String, Object> values) {
        return each(values.entrySet(), one -> Map.of("key", one.getKey(), "value", value(one.getValue())));
    }

    private static Object value(Object value) {
        if (value instanceof Collection) {
            return Map.of("arrayValue", Map.of("values", each((Collection<?>) value, Encoder::value)));
        }
        boolean isWhole = value instanceof Long || value instanceof Integer;
        return Map.of(isWhole ? "intValue" : "stringValue", String.valueOf(value));
    }

    private static <T> List<Object> each(Collection<T> items, Function<T, Object> encode) {
        return items.stream().map(encode).collect(Collectors.toList());
    }
}
