package tabmate.extension;

import static net.bytebuddy.matcher.ElementMatchers.isConstructor;
import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.namedOneOf;
import static net.bytebuddy.matcher.ElementMatchers.takesArgument;

import io.opentelemetry.javaagent.extension.instrumentation.InstrumentationModule;
import io.opentelemetry.javaagent.extension.instrumentation.TypeInstrumentation;
import java.util.List;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.matcher.ElementMatcher;
import tabmate.hooks.Hooks;

/**
 * Where Hibernate 6 and 7 tell `Loads` what they do. Its public events name neither the association behind a proxy nor
 * the query that read a row. Each advice is copied into Hibernate's method, and a fault in it is swallowed there.
 */
public final class HibernateHooks extends InstrumentationModule {
    private static final String RESULTS = "org.hibernate.sql.results.";
    private static final String SESSION = "org.hibernate.internal.SessionImpl";

    public HibernateHooks() {
        super("tabmate-hibernate");
    }

    @Override
    public List<TypeInstrumentation> typeInstrumentations() {
        return List.of(
            hook("Select", named("executeQuery"), "org.hibernate.sql.exec.internal.JdbcSelectExecutorStandardImpl"),
            hook("Row", named("readRow"), RESULTS + "internal.StandardRowReader"),
            hook("Fetch", namedOneOf("resolveKey", "resolveInstance", "initializeInstance"),
                RESULTS + "graph.entity.internal.EntityDelayedFetchInitializer",
                RESULTS + "graph.entity.internal.EntitySelectFetchInitializer",
                RESULTS + "graph.entity.internal.EntitySelectFetchByUniqueKeyInitializer",
                RESULTS + "graph.collection.internal.DelayedCollectionInitializer",
                RESULTS + "graph.collection.internal.SelectEagerCollectionInitializer"),
            hook("Reference", named("internalLoad").and(takesArgument(0, String.class)), SESSION),
            hook("EntityLoad", named("immediateLoad").and(takesArgument(0, String.class)), SESSION),
            hook("CollectionLoad", named("initializeCollection"), SESSION),
            hook("NewCollection", isConstructor(), "org.hibernate.collection.spi.AbstractPersistentCollection"));
    }

    private static Hook hook(String advice, ElementMatcher<? super MethodDescription> methods, String... types) {
        return new Hook(HibernateHooks.class.getName() + "$" + advice, methods, types);
    }

    public static final class Select {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        public static Object enter(@Advice.Argument(0) Object operation) {
            return Hooks.listener().select(operation);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        public static void exit(@Advice.Enter Object frame) {
            Hooks.listener().leave(frame);
        }
    }

    public static final class Row {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        public static void enter() {
            Hooks.listener().rowRead();
        }
    }

    public static final class Fetch {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        public static Object enter(@Advice.This Object initializer) {
            return Hooks.listener().fetch(initializer);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        public static void exit(@Advice.Enter Object frame) {
            Hooks.listener().leave(frame);
        }
    }

    public static final class Reference {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        public static void enter(@Advice.Argument(0) String entity, @Advice.Argument(1) Object id) {
            Hooks.listener().entityReferred(entity, id);
        }
    }

    public static final class EntityLoad {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        public static Object enter(@Advice.Argument(0) String entity, @Advice.Argument(1) Object id) {
            return Hooks.listener().loadEntity(entity, id);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        public static void exit(@Advice.Enter Object frame) {
            Hooks.listener().leave(frame);
        }
    }

    public static final class CollectionLoad {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        public static Object enter(@Advice.Argument(0) Object collection) {
            return Hooks.listener().loadCollection(collection);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        public static void exit(@Advice.Enter Object frame) {
            Hooks.listener().leave(frame);
        }
    }

    public static final class NewCollection {
        @Advice.OnMethodExit(suppress = Throwable.class)
        public static void exit(@Advice.This Object collection) {
            Hooks.listener().collectionMade(collection);
        }
    }
}
