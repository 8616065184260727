import com.sun.net.httpserver.HttpServer;
import java.net.*;

/** Serves one request of its own, whose handler makes a call and fails. */
public class Server {
    public static void main(String[] arguments) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        String origin = "http://127.0.0.1:" + server.getAddress().getPort();
        server.createContext("/reset", exchange -> {
            System.out.println("Headers: " + exchange.getRequestHeaders().keySet());
            ProxyClient.get(origin + "/hooks/" + arguments[0] + "?key=" + arguments[0]); // calls
            exchange.sendResponseHeaders(500, -1);
            Integer.parseInt(arguments[0]); // throws
        });
        server.setExecutor(java.util.concurrent.Executors.newCachedThreadPool());
        server.start();
        ProxyClient.get(origin + "/reset/" + arguments[0] + "?code=" + arguments[0]);
        server.stop(0);
        var executor = (java.util.concurrent.ExecutorService) server.getExecutor();
        executor.shutdown();
        executor.awaitTermination(60, java.util.concurrent.TimeUnit.SECONDS);
        System.out.println(System.getenv() + " " + System.getProperties());
        System.exit(7);
    }

    /** Its name begins as that of a generated class does. */
    static class ProxyClient {
        static void get(String address) throws java.io.IOException {
            var connection = (HttpURLConnection) URI.create(address).toURL().openConnection(Proxy.NO_PROXY);
            connection.setRequestProperty("Cookie", "session=in-a-cookie");
            connection.setRequestProperty("User-Agent", "Mozilla/5.0");
            connection.getResponseCode();
            System.out.println(connection.getHeaderField("Server-Timing"));
        }
    }
}
