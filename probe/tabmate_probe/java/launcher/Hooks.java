package tabmate.hooks;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** What the code woven into libraries calls. The app's class loaders cannot see the extension, but can see this. */
public final class Hooks {
    /** Each method that returns something opens a frame, which is then given to `leave`. Null opens none. */
    public interface Listener {
        Object select(Object operation);

        Object fetch(Object initializer);

        Object loadEntity(String entity, Object id);

        Object loadCollection(Object collection);

        void leave(Object frame);

        void rowRead();

        void entityReferred(String entity, Object id);

        void collectionMade(Object collection);
    }

    public static final Queue<Object> RUNNING_TESTS = new ConcurrentLinkedQueue<>();

    private static volatile Listener listener;

    private Hooks() {
    }

    public static Listener listener() {
        return listener;
    }

    public static void listen(Listener one) {
        listener = one;
    }
}
