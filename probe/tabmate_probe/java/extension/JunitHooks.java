package tabmate.extension;

import static net.bytebuddy.matcher.ElementMatchers.named;

import io.opentelemetry.javaagent.extension.instrumentation.InstrumentationModule;
import io.opentelemetry.javaagent.extension.instrumentation.TypeInstrumentation;
import java.lang.reflect.Method;
import java.util.List;
import net.bytebuddy.asm.Advice;
import tabmate.hooks.Hooks;

/** Notes the tests of JUnit 5 and later that are running, so that a request can name the one that made it. */
public final class JunitHooks extends InstrumentationModule {
    public JunitHooks() {
        super("tabmate-junit");
    }

    @Override
    public List<TypeInstrumentation> typeInstrumentations() {
        String test = "org.junit.jupiter.engine.descriptor.TestMethodTestDescriptor";
        return List.of(new Hook(JunitHooks.class.getName() + "$Run", named("invokeTestMethod"), test));
    }

    /** As Maven's `-Dtest` takes it. Empty unless exactly one is running. */
    static String currentTest() throws ReflectiveOperationException {
        Object[] tests = Hooks.RUNNING_TESTS.toArray();
        if (tests.length != 1) {
            return "";
        }
        Class<?> type = (Class<?>) tests[0].getClass().getMethod("getTestClass").invoke(tests[0]);
        Method method = (Method) tests[0].getClass().getMethod("getTestMethod").invoke(tests[0]);
        return type.getName() + "#" + method.getName();
    }

    public static final class Run {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        public static void enter(@Advice.This Object test) {
            Hooks.RUNNING_TESTS.add(test);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        public static void exit(@Advice.This Object test) {
            Hooks.RUNNING_TESTS.remove(test);
        }
    }
}
