package tabmate.extension;

import io.opentelemetry.javaagent.shaded.io.opentelemetry.context.Context;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.context.propagation.TextMapGetter;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.context.propagation.TextMapPropagator;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.context.propagation.TextMapSetter;
import java.util.Collection;
import java.util.List;

/** In an app with a tracer of its own, Tabmate's trace goes in a header of its own, and `traceparent` is the app's. */
final class Propagator implements TextMapPropagator {
    private static final String PREFIX = "tabmate-";
    private static final List<String> TRACERS =
        List.of("io/opentelemetry/sdk/trace/SdkTracerProvider.class", "brave/Tracer.class");

    private final TextMapPropagator standard;
    private volatile boolean hasOwnTracer;
    private volatile int searchedLoader;

    Propagator(TextMapPropagator standard) {
        this.standard = standard;
    }

    @Override
    public Collection<String> fields() {
        return List.of(); // some clients remove these from each request
    }

    @Override
    public <C> void inject(Context context, C carrier, TextMapSetter<C> setter) {
        String prefix = hasOwnTracer() ? PREFIX : "";
        standard.inject(context, carrier, (headers, name, value) -> setter.set(headers, prefix + name, value));
    }

    @Override
    public <C> Context extract(Context context, C carrier, TextMapGetter<C> getter) {
        return standard.extract(context, carrier, new TextMapGetter<C>() {
            @Override
            @SuppressWarnings("deprecation") // but still abstract
            public Iterable<String> keys(C headers) {
                return getter.keys(headers);
            }

            @Override
            public String get(C headers, String name) {
                String ours = getter.get(headers, PREFIX + name);
                return ours == null ? getter.get(headers, name) : ours;
            }
        });
    }

    private boolean hasOwnTracer() {
        ClassLoader loader = Thread.currentThread().getContextClassLoader();
        if (!hasOwnTracer && loader != null && System.identityHashCode(loader) != searchedLoader) {
            hasOwnTracer = TRACERS.stream().anyMatch(name -> loader.getResource(name) != null);
            searchedLoader = System.identityHashCode(loader);
        }
        return hasOwnTracer;
    }
}
