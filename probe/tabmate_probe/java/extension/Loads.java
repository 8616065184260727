package tabmate.extension;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import tabmate.hooks.Hooks;

/**
 * Follows what Hibernate does on each thread, as a stack of frames, to learn which association a query loads.
 *
 * <pre>
 * SELECT   the app's query, which begins a result
 *   FETCH    for each row, an association that was not joined. It is loaded here if it is eager, and else noted
 * LOAD     later, the app touches one that was noted
 *   SELECT   its query, whose own rows belong to the same result
 * </pre>
 */
final class Loads implements Hooks.Listener {
    // With `@BatchSize`, one query loads for many rows.
    private static final Pattern BATCH = Pattern.compile("(?i)\\b(?:in|any|array_contains) ?\\( ?\\(?\\?");
    private static final Pattern PAGED = Pattern.compile("(?i)\\b(?:limit|offset|fetch first|top) ?\\(?\\?");
    private static final Pattern LITERAL = Pattern.compile("(?:'[^']*+')++|\\b\\d[\\d.]*+");

    private enum Kind { SELECT, FETCH, LOAD }

    private static final class Frame {
        private final Kind kind;
        private final Frame below;
        private final Request request;
        private Association association; // that is fetched or loaded, if it is known
        private Object operation; // of a SELECT: Hibernate's, which holds its SQL
        private Result result; // of a SELECT that has run, as are the rest
        private String statement;
        private String spanId;
        private int rows;

        Frame(Kind kind, Frame below, Request request) {
            this.kind = kind;
            this.below = below;
            this.request = request;
        }
    }

    private final ThreadLocal<Frame> top = new ThreadLocal<>();
    private final Supplier<Request> currentRequest;

    Loads(Supplier<Request> currentRequest) {
        this.currentRequest = currentRequest;
    }

    /** Tells of a query that is beginning on this thread, and returns the attributes to add to it. */
    Map<String, Object> query(String spanId, String recorded, Site site) throws ReflectiveOperationException {
        Frame select = top.get();
        if (select == null || select.kind != Kind.SELECT || select.statement != null) {
            return Map.of();
        }
        Map<String, Object> added = new HashMap<>();
        select.statement = recorded;
        select.spanId = spanId;
        if (recorded.contains(" escape ?")) {
            // The agent takes Spring Data's `escape '\'` for an open string, and drops what follows.
            String sql = select.operation.getClass().getMethod("getSqlString").invoke(select.operation).toString();
            select.statement = LITERAL.matcher(sql).replaceAll("?");
            added.put("db.query.text", select.statement);
        }
        String loop = place(select, site);
        if (loop != null) {
            added.put("tabmate.loop", loop);
        }
        return added;
    }

    /** Gives the query its result. Returns the attribute `tabmate.loop` if it is one of a loop, and else null. */
    private static String place(Frame select, Site site) throws ReflectiveOperationException {
        if (select.below == null || select.below.kind == Kind.SELECT) {
            select.result = new Result(site, PAGED.matcher(select.statement).find());
            return null;
        }
        select.association = select.below.association;
        if (select.association == null) {
            return null;
        }
        select.result = select.association.result;
        return BATCH.matcher(select.statement).find() ? null : select.result.load(select.association.path());
    }

    @Override
    public Object select(Object operation) {
        Frame below = top.get();
        boolean isAnOverload = below != null && below.kind == Kind.SELECT && below.statement == null;
        Frame frame = isAnOverload ? null : open(Kind.SELECT);
        if (frame != null) {
            frame.operation = operation;
        }
        return frame;
    }

    @Override
    public Object fetch(Object initializer) {
        Frame rows = top.get();
        if (rows != null && rows.kind == Kind.FETCH) {
            return null;
        }
        Frame frame = open(Kind.FETCH);
        if (frame != null && rows != null && rows.result != null) {
            frame.association = new Association(rows.result, rows.association, initializer);
        }
        return frame;
    }

    @Override
    public Object loadEntity(String entity, Object id) {
        Frame frame = id == null ? null : open(Kind.LOAD);
        if (frame != null) {
            frame.association = frame.request.ofEntity(entity, id);
        }
        return frame;
    }

    @Override
    public Object loadCollection(Object collection) {
        Frame frame = open(Kind.LOAD);
        if (frame != null) {
            frame.association = frame.request.ofCollection(collection);
        }
        return frame;
    }

    @Override
    public void leave(Object opened) {
        if (opened != null) {
            Frame frame = (Frame) opened;
            top.set(frame.below);
            if (frame.statement != null) {
                frame.request.addRows(frame.statement, frame.spanId, frame.rows);
            }
        }
    }

    @Override
    public void rowRead() {
        Frame frame = top.get();
        if (frame != null) {
            frame.rows++;
        }
    }

    @Override
    public void entityReferred(String entity, Object id) {
        Frame frame = fetching();
        if (frame != null && id != null) {
            frame.request.addEntity(entity, id, frame.association);
        }
    }

    @Override
    public void collectionMade(Object collection) {
        Frame frame = fetching();
        if (frame != null) {
            frame.request.addCollection(collection, frame.association);
        }
    }

    private Frame fetching() {
        Frame frame = top.get();
        return frame != null && frame.kind == Kind.FETCH && frame.association != null ? frame : null;
    }

    private Frame open(Kind kind) {
        Frame below = top.get();
        Request request = below == null ? currentRequest.get() : below.request;
        if (request == null) {
            return null;
        }
        Frame frame = new Frame(kind, below, request);
        top.set(frame);
        return frame;
    }
}
