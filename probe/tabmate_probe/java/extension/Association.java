package tabmate.extension;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** An association of a result's rows that their query did not join. */
final class Association {
    final Result result;
    private final Association above; // whose load read those rows, or null if the app's own query did
    private final Object initializer; // Hibernate's, which knows the way from the rows to the association

    Association(Result result, Association above, Object initializer) {
        this.result = result;
        this.above = above;
        this.initializer = initializer;
    }

    /** The steps from the rows of the app's own query, as `row_loops.py` reads them. */
    List<Map<String, Object>> path() throws ReflectiveOperationException {
        // Such as `shop.Owner(o)`, `pets(p)`, `{element}` and `type`. The root, which names no step, is left out.
        List<String> names = new ArrayList<>();
        Object node = get(initializer, "getNavigablePath");
        for (; get(node, "getParent") != null; node = get(node, "getParent")) {
            names.add(0, get(node, "getLocalName").toString().replaceAll("\\(.*", ""));
        }
        List<Map<String, Object>> path = above == null ? new ArrayList<>() : above.path();
        for (int at = 0; at < names.size() - 1; at++) {
            if (!names.get(at).startsWith("{")) {
                path.add(step("", names.get(at), names.get(at + 1).equals("{element}")));
            }
        }
        // Such as `shop.Pet.type`, or `shop.Pet.address.country` in an embeddable.
        String role = get(get(get(initializer, "getInitializedPart"), "getNavigableRole"), "getFullPath").toString();
        String model = role.replaceAll("^.*(?:^|[.$])(\\p{Lu}[^.$]*)\\..*", "$1");
        boolean isMany = initializer.getClass().getSimpleName().contains("Collection");
        path.add(step(model.equals(role) ? "" : model, role.substring(role.lastIndexOf('.') + 1), isMany));
        return path;
    }

    private static Map<String, Object> step(String model, String name, boolean isMany) {
        return Map.of("model", model, "module", "", "name", name, "many", isMany);
    }

    private static Object get(Object owner, String getter) throws ReflectiveOperationException {
        return owner.getClass().getMethod(getter).invoke(owner);
    }
}
