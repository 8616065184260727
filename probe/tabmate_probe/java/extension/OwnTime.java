package tabmate.extension;

import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;

/** What the sampler saw of the time that none of a span's children covers. */
final class OwnTime {
    private static final int MOST_FUNCTIONS = 5;

    private static final class Function {
        private final Site site;
        private final Map<Integer, Long> msByLine = new HashMap<>();
        private long ms;

        Function(Site site) {
            this.site = site;
        }

        Object encoded() {
            int line = Collections.max(msByLine.entrySet(), Map.Entry.comparingByValue()).getKey();
            return Map.of("file", site.file, "line", line, "function", site.function, "ms", ms);
        }
    }

    private final Map<String, Function> functions = new HashMap<>();
    private boolean wasWatched;
    private volatile boolean isLost;

    /** `site` is null for time under no line of the app's. */
    synchronized void add(Site site, long ms) {
        wasWatched = true;
        if (site != null) {
            Function function = functions.computeIfAbsent(site.file + " " + site.function, name -> new Function(site));
            function.ms += ms;
            function.msByLine.merge(site.line, ms, Long::sum);
        }
    }

    /** The span's thread is serving no servlet's request, so its work may be going on anywhere. */
    void lose() {
        isLost = true;
    }

    boolean isLost() {
        return isLost;
    }

    /** The attribute `tabmate.own_time`, or null. An empty list says that the time went to libraries. */
    synchronized String encoded() {
        if (isLost || !wasWatched) {
            return null;
        }
        return Json.of(functions.values().stream().sorted(Comparator.comparingLong(function -> -function.ms))
            .limit(MOST_FUNCTIONS).map(Function::encoded).collect(Collectors.toList()));
    }
}
