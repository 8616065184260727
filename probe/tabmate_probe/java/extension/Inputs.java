package tabmate.extension;

import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.javaagent.shaded.io.opentelemetry.api.common.Attributes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A request's input: its method and address, and who sent it. Only a keyed digest of it leaves the app. */
final class Inputs {
    static final List<String> HEADERS = List.of("accept", "authorization", "cookie", "x-api-key");

    private final byte[] key;

    Inputs(Path keyFile) {
        key = read(keyFile);
    }

    /** Empty for a request that may have a body, which the agent does not see. */
    String digest(Attributes request) {
        String method = request.get(AttributeKey.stringKey("http.request.method"));
        if (key.length == 0 || !"GET".equals(method) && !"HEAD".equals(method)) {
            return "";
        }
        List<Object> parts = new ArrayList<>(List.of(method));
        parts.add(request.get(AttributeKey.stringKey("url.path")));
        parts.add(request.get(AttributeKey.stringKey("url.query")));
        HEADERS.forEach(name -> parts.add(request.get(AttributeKey.stringArrayKey("http.request.header." + name))));
        return Digests.keyed(key, Json.of(parts)).substring(0, 16);
    }

    private static byte[] read(Path file) {
        try {
            return Files.readAllBytes(file);
        } catch (IOException error) {
            return new byte[0];
        }
    }
}
