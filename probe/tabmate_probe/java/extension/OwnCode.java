package tabmate.extension;

import java.lang.StackWalker.StackFrame;
import java.lang.instrument.ClassFileTransformer;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.Base64;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32;

/**
 * Which classes are the app's own: those whose source lies under the root, and those that come from a folder of classes
 * or from Spring Boot's `BOOT-INF/classes`. It hears of each class as it is loaded, and changes none.
 */
final class OwnCode implements ClassFileTransformer {
    private static final Pattern FRAME =
        Pattern.compile("(?m)^\tat (?:\\S*/)?([^\\s(]+)\\.([^.(]+)\\((?:([^:()]+):(\\d{1,9})|[^()]*)\\)");
    private static final Pattern LAMBDA = Pattern.compile("lambda\\$(.+)\\$\\d+");
    private static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
    private static final int MOST_LISTED = 4000;

    private final Sources sources;
    private final Map<String, String> locations = new ConcurrentHashMap<>(); // by class
    private final Map<String, String> files = new ConcurrentHashMap<>(); // by class
    private final Map<String, String> digests = new ConcurrentHashMap<>(); // by file, or by class if it has none
    private final AtomicInteger loads = new AtomicInteger();
    private int listedLoads;
    private String listing = "";

    OwnCode(Path root) {
        sources = new Sources(root);
    }

    @Override
    public byte[] transform(
        ClassLoader loader, String path, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        URL url = loader == null ? null : locationOf(domain);
        if (url == null || path == null || url.getProtocol().equals("jrt") || isGenerated(path)) {
            return null;
        }
        String location = url.getPath();
        int inner = path.indexOf('$');
        String file = sourceOf(inner < 0 ? path : path.substring(0, inner), location);
        boolean isInAFolder = url.getProtocol().equals("file") && location.endsWith("/");
        if (file != null || isInAFolder || location.contains("-INF/classes")) {
            locations.put(path.replace('/', '.'), location);
            if (digests.size() < MOST_LISTED) {
                digests.put(inner < 0 && file != null ? file : path, digest(bytes));
                loads.incrementAndGet();
            }
        }
        return null;
    }

    /** The nearest line of the app's own on this thread's stack, or null. */
    Site here() {
        return WALKER.walk(frames -> nearest(frames.iterator()));
    }

    /** The nearest line of the app's own on another thread's stack, or null. */
    Site nearestIn(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            String type = frame.getClassName();
            if (locations.containsKey(type) && frame.getLineNumber() > 0 && frame.getFileName() != null) {
                return site(type, frame.getMethodName(), frame.getFileName(), frame.getLineNumber(), "");
            }
            if (passesTheRequestOn(type, frame.getMethodName())) {
                break;
            }
        }
        return null;
    }

    /** The deepest line of the app's own in a printed stack trace, which lists the first cause last. Or null. */
    Site deepestIn(String stack) {
        String[] causes = stack.split("\nCaused by: ");
        for (int cause = causes.length - 1; cause >= 0; cause--) {
            Matcher frame = FRAME.matcher(causes[cause]);
            while (frame.find()) {
                if (frame.group(3) != null && locations.containsKey(frame.group(1))) {
                    return site(frame.group(1), frame.group(2), frame.group(3), Integer.parseInt(frame.group(4)), "");
                }
                if (passesTheRequestOn(frame.group(1), frame.group(2))) {
                    break;
                }
            }
        }
        return null;
    }

    /** The attribute `tabmate.code`, whose format is in the Python probe's `loaded_code.py`. It lists no functions. */
    synchronized String listing() {
        if (listedLoads != loads.get()) {
            listedLoads = loads.get();
            StringBuilder entries = new StringBuilder();
            digests.forEach((name, digest) -> entries.append(Digests.sha256(name + "\n"), 0, 5).append(digest));
            listing = entries.toString();
        }
        return listing;
    }

    private Site nearest(Iterator<StackFrame> frames) {
        StackFrame called = null;
        while (frames.hasNext()) {
            StackFrame frame = frames.next();
            String type = frame.getClassName();
            if (locations.containsKey(type) && frame.getLineNumber() > 0 && frame.getFileName() != null) {
                return site(type, frame.getMethodName(), frame.getFileName(), frame.getLineNumber(), proxied(called));
            }
            if (type.contains("Filter") || type.endsWith("Servlet")) { // a method's name is slow to get
                if (passesTheRequestOn(type, frame.getMethodName())) {
                    break;
                }
            }
            called = frame;
        }
        return null;
    }

    /** Beneath such a frame lie only the app's filters, or its test, and neither is to blame. */
    private static boolean passesTheRequestOn(String type, String method) {
        return method.equals("doFilter") || type.endsWith(".servlet.http.HttpServlet");
    }

    private String proxied(StackFrame frame) {
        if (frame != null && Proxy.isProxyClass(frame.getDeclaringClass())) {
            for (Class<?> type : frame.getDeclaringClass().getInterfaces()) {
                if (locations.containsKey(type.getName())) {
                    return type.getSimpleName() + "." + frame.getMethodName();
                }
            }
        }
        return "";
    }

    private Site site(String type, String method, String fileName, int line, String repositoryMethod) {
        int start = type.lastIndexOf('.') + 1;
        String file = files.computeIfAbsent(type, name -> {
            String inPackage = name.substring(0, start).replace('.', '/') + fileName;
            List<String> found = sources.find(inPackage, locations.get(name));
            return found.size() == 1 ? found.get(0) : inPackage;
        });
        Matcher lambda = LAMBDA.matcher(method); // its number changes when another is added
        String function = type.substring(start).replace('$', '.') + "." + (lambda.matches() ? lambda.group(1) : method);
        return new Site(file, line, function, repositoryMethod);
    }

    private String sourceOf(String path, String location) {
        for (String ending : Sources.LANGUAGES) {
            List<String> found = sources.find(path.concat(ending), location);
            if (!found.isEmpty()) {
                return found.size() == 1 ? found.get(0) : path.concat(ending);
            }
        }
        return null;
    }

    private static URL locationOf(ProtectionDomain domain) {
        CodeSource source = domain == null ? null : domain.getCodeSource();
        return source == null ? null : source.getLocation();
    }

    /** These are defined beside the class that they stand in for, and their bytes differ from run to run. */
    private static boolean isGenerated(String path) {
        return path.contains("$$") || path.contains("$Hibernate") || path.contains("$MockitoMock")
            || path.startsWith("$Proxy", path.lastIndexOf('/') + 1) || path.contains("$ByteBuddy")
            || path.contains("_Accessor_") || path.contains("_Instantiator_");
    }

    private static String digest(byte[] bytes) {
        CRC32 sum = new CRC32();
        sum.update(bytes);
        return Base64.getEncoder().encodeToString(ByteBuffer.allocate(4).putInt((int) sum.getValue()).array())
            .substring(0, 4);
    }
}
