import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;

/** The JDK's server and JDBC on Postgres. The benchmark makes its requests, and reads its CPU time at /cpu. */
public final class JavaShop {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        Connection database = DriverManager.getConnection(System.getenv("JDBC_URL"));
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/statements/", exchange -> {
            int count = Integer.parseInt(exchange.getRequestURI().getPath().substring("/statements/".length()));
            answer(exchange, sum(database, count));
        });
        server.createContext("/cpu", exchange ->
            answer(exchange, ProcessHandle.current().info().totalCpuDuration().orElseThrow().toMillis() / 1e3));
        server.start();
        System.out.println(server.getAddress().getPort());
        System.in.readAllBytes();
        System.exit(0);
    }

    private static int sum(Connection database, int count) throws IOException {
        int sum = 0;
        for (int number = 0; number < count; number++) {
            try (var statement = database.prepareStatement("SELECT ?::int AS id")) {
                statement.setInt(1, number);
                var rows = statement.executeQuery();
                rows.next();
                sum += rows.getInt(1);
            } catch (SQLException error) {
                throw new IOException(error);
            }
        }
        return sum;
    }

    private static void answer(HttpExchange exchange, Number number) throws IOException {
        byte[] body = number.toString().getBytes();
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }
}
