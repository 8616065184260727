package tabmate.extension;

import java.util.Map;

/** A line of the app's own code. */
final class Site {
    final String file;
    final int line;
    final String function;
    /** The method of a generated class that the line calls, as of a Spring Data repository, or "". */
    final String repositoryMethod;

    Site(String file, int line, String function, String repositoryMethod) {
        this.file = file;
        this.line = line;
        this.function = function;
        this.repositoryMethod = repositoryMethod;
    }

    Map<String, Object> attributes() {
        return Map.of("code.file.path", file, "code.line.number", line, "code.function.name", function);
    }
}
