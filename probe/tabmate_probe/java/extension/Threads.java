package tabmate.extension;

/** The probe's threads neither keep the JVM alive nor hold anything of the request that started them. */
final class Threads {
    private Threads() {
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(null, work, name, 0, false);
        thread.setDaemon(true);
        thread.setContextClassLoader(null); // Tomcat warns of a thread that keeps an app's classes
        thread.start();
        return thread;
    }
}
