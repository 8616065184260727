package tabmate.extension;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** The rows of a query that the app asked for, with all that Hibernate then loads for them. */
final class Result {
    private static final AtomicInteger NUMBERS = new AtomicInteger();

    private final int number = NUMBERS.incrementAndGet();
    private final Site site;
    private final boolean isPaged;
    private final Set<List<Map<String, Object>>> loaded = ConcurrentHashMap.newKeySet();

    Result(Site site, boolean isPaged) {
        this.site = site;
        this.isPaged = isPaged;
    }

    /** Notes a load. If another row has had the same, returns the attribute `tabmate.loop`, and otherwise null. */
    String load(List<Map<String, Object>> path) {
        if (loaded.add(path)) {
            return null;
        }
        List<Object> places = site == null ? List.of() : List.of(
            Map.of("form", "query", "file", site.file, "line", site.line, "function", site.function, "path", path));
        return Json.of(Map.of(
            "orm", "hibernate", "result", number, "how", "relation", "step", path.get(path.size() - 1),
            "repository", site == null ? "" : site.repositoryMethod, "paged", isPaged, "places", places));
    }
}
