package tabmate.extension;

import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.Properties;
import java.util.Set;

/** What the `tabmate` command tells the JVM. The Python probe's `auto/plan.py` says what each part means. */
final class Plan {
    private final Properties values = new Properties();

    Plan(String text) {
        try {
            values.load(new StringReader(text));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    URI endpoint() {
        return URI.create(values.getProperty("endpoint"));
    }

    Path root() {
        return Path.of(values.getProperty("root"));
    }

    String service() {
        return values.getProperty("service");
    }

    boolean sendsAtOnce() {
        return Boolean.parseBoolean(values.getProperty("send_at_once"));
    }

    boolean servesPages() {
        return Boolean.parseBoolean(values.getProperty("serves_pages"));
    }

    Set<String> attributes() {
        return Set.of(values.getProperty("attributes").split(" "));
    }

    Path keyFile() {
        return Path.of(values.getProperty("key_file"));
    }
}
