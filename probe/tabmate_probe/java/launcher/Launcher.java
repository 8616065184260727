package tabmate.launcher;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.jar.JarFile;
import java.util.regex.Pattern;

/**
 * Runs first in every JVM that the command starts, and starts OpenTelemetry in those that are no build tool. It is
 * compiled for Java 8, so that an old JVM still starts.
 */
public final class Launcher {
    private static final String STOCK_AGENT = "io.opentelemetry.javaagent.OpenTelemetryAgent";
    private static final String EXTENSIONS = "otel.javaagent.extensions";
    // Matched at the start of the main class or jar, with its arguments. Gradle's test executor runs the app.
    private static final Pattern TOOL = Pattern.compile(
        "org\\.codehaus\\.plexus\\.classworlds\\.|org\\.apache\\.maven\\.(?:wrapper|cli)|org\\.mvndaemon\\."
            + "|org\\.gradle\\.|worker\\.org\\.gradle\\.(?!.*Test Executor)|org\\.jetbrains\\.kotlin\\."
            + "|jdk\\.\\w+/(?!com\\.sun\\.tools\\.javac\\.launcher)|\\S*MavenWrapperDownloader"
            + "|.*?\\bgradle-(?:wrapper|launcher|gradle-cli-main|cli-main|daemon-main)[\\w.-]*\\.jar");

    private static boolean hasRun;

    private Launcher() {
    }

    public static void premain(String arguments, Instrumentation instrumentation) {
        String command = System.getProperty("sun.java.command", "");
        if (hasRun || System.getenv("TABMATE_JAVA") == null || command.isEmpty() || TOOL.matcher(command).lookingAt()) {
            return;
        }
        hasRun = true;
        if (System.getProperty("java.specification.version").matches("1\\..*|9|10")) {
            System.err.println("tabmate: This JVM is not traced. Run the app with Java 11 or later.");
            return;
        }
        try {
            start(instrumentation);
        } catch (Exception | LinkageError error) {
            System.err.println("tabmate: This JVM is not traced, since the agent did not start: " + error);
        }
    }

    private static void start(Instrumentation instrumentation) throws Exception {
        File jar = new File(Launcher.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        String extension = new File(jar.getParent(), "extension.jar").getPath();
        instrumentation.appendToBootstrapClassLoaderSearch(new JarFile(jar)); // every class loader can see `Hooks`
        if (hasOwnAgent()) { // a JVM has room for one, and the app's starts after this
            String others = ownExtensions();
            System.setProperty(EXTENSIONS, others.isEmpty() ? extension : others + "," + extension);
            return;
        }
        Map<String, String> settings = new HashMap<>();
        settings.put(EXTENSIONS, extension);
        settings.put("otel.javaagent.enabled", "true");
        settings.put("otel.javaagent.logging", "none");
        settings.put("otel.config.file", "");
        settings.put("otel.experimental.config.file", "");
        settings.put("tabmate.agent.private", "true");
        instrumentation.appendToSystemClassLoaderSearch(new JarFile(new File(jar.getParent(), "opentelemetry.jar")));
        Map<String, String> before = setProperties(settings);
        try {
            Class.forName(STOCK_AGENT).getMethod("premain", String.class, Instrumentation.class)
                .invoke(null, "", instrumentation);
        } finally {
            setProperties(before); // an SDK inside the app reads the same names
        }
    }

    /** Whether the JVM was given OpenTelemetry's agent, or a vendor's build of it. */
    private static boolean hasOwnAgent() throws IOException {
        for (String argument : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
            if (argument.startsWith("-javaagent:")) {
                try (JarFile agent = new JarFile(argument.substring("-javaagent:".length()).split("=", 2)[0])) {
                    if (agent.getEntry(STOCK_AGENT.replace('.', '/') + ".class") != null) {
                        return true;
                    }
                }
            }
        }
        return false;
    }

    private static String ownExtensions() throws IOException {
        Properties inFile = new Properties();
        File file = new File(setting("otel.javaagent.configuration-file", ""));
        if (file.isFile()) {
            try (InputStream stream = new FileInputStream(file)) {
                inFile.load(stream);
            }
        }
        return setting(EXTENSIONS, inFile.getProperty(EXTENSIONS, ""));
    }

    private static String setting(String name, String otherwise) {
        String variable = name.toUpperCase(Locale.ROOT).replaceAll("[.-]", "_");
        return System.getProperty(name, System.getenv().getOrDefault(variable, otherwise));
    }

    /** Returns the values that they had. Null stands for a property that is not set. */
    private static Map<String, String> setProperties(Map<String, String> values) {
        Map<String, String> before = new HashMap<>();
        for (Map.Entry<String, String> one : values.entrySet()) {
            String name = one.getKey();
            String value = one.getValue();
            before.put(name, value == null ? System.clearProperty(name) : System.setProperty(name, value));
        }
        return before;
    }
}
