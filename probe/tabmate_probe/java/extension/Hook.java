package tabmate.extension;

import io.opentelemetry.javaagent.extension.instrumentation.TypeInstrumentation;
import io.opentelemetry.javaagent.extension.instrumentation.TypeTransformer;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.description.type.TypeDescription;
import net.bytebuddy.matcher.ElementMatcher;
import net.bytebuddy.matcher.ElementMatchers;

/** Has the agent copy the code of an advice class into some methods of a library. */
final class Hook implements TypeInstrumentation {
    private final String advice;
    private final ElementMatcher<? super MethodDescription> methods;
    private final String[] types;

    Hook(String advice, ElementMatcher<? super MethodDescription> methods, String... types) {
        this.advice = advice;
        this.methods = methods;
        this.types = types;
    }

    @Override
    public ElementMatcher<TypeDescription> typeMatcher() {
        return ElementMatchers.namedOneOf(types);
    }

    @Override
    public void transform(TypeTransformer transformer) {
        transformer.applyAdviceToMethod(methods, advice);
    }
}
