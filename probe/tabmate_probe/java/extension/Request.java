package tabmate.extension;

import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** One request's spans, and what it has read through Hibernate. Several threads may work for it. */
final class Request {
    // A job may go through more rows than memory holds, and these maps would keep them alive.
    private static final int MOST_REFERENCES = 10_000;
    private static final int MOST_STATEMENTS = 500;

    private final Map<Object, Association> collections = new IdentityHashMap<>();
    private final Map<List<Object>, Association> entities = new HashMap<>();
    private final Map<String, String> firstSpans = new HashMap<>(); // by statement
    private final Map<String, Integer> mostRows = new LinkedHashMap<>(); // by the statement's first span
    private int spans;
    private int openSpans;
    private boolean isShared; // another process may have been given its trace's id

    synchronized void spanBegan() {
        spans++;
        openSpans++;
    }

    synchronized void spanEnded(boolean mayHaveShared) {
        openSpans--;
        isShared |= mayHaveShared;
    }

    /** The attribute `tabmate.whole`: the number of its spans, or null if more may come. */
    synchronized Integer whole() {
        return openSpans == 0 && !isShared ? spans : null;
    }

    synchronized void addCollection(Object collection, Association association) {
        if (collections.size() < MOST_REFERENCES) {
            collections.put(collection, association);
        }
    }

    synchronized Association ofCollection(Object collection) {
        return collections.get(collection);
    }

    synchronized void addEntity(String entity, Object id, Association association) {
        if (entities.size() < MOST_REFERENCES) {
            entities.putIfAbsent(List.of(entity, id), association);
        }
    }

    synchronized Association ofEntity(String entity, Object id) {
        return entities.get(List.of(entity, id));
    }

    synchronized void addRows(String statement, String spanId, int rows) {
        if (firstSpans.size() < MOST_STATEMENTS) {
            firstSpans.putIfAbsent(statement, spanId);
        }
        if (firstSpans.containsKey(statement)) {
            mostRows.merge(firstSpans.get(statement), rows, Math::max);
        }
    }

    /** Lets go of the rows, and returns the attribute `tabmate.rows`. */
    synchronized String end() {
        collections.clear();
        entities.clear();
        return mostRows.entrySet().stream().map(one -> one.getKey() + ":" + one.getValue())
            .collect(Collectors.joining(" "));
    }
}
