import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.zip.GZIPOutputStream;

/** Service PORT: answers each request with a small report, on loopback. */
public final class Service {
  private Service() {}

  static String report() {
    return new Random()
        .doubles(500)
        .mapToObj(price -> String.format("item-%.4f", price).replaceAll("[0-4]+", "x"))
        .collect(Collectors.groupingBy(name -> name, TreeMap::new, Collectors.counting()))
        .toString();
  }

  static void answer(HttpExchange exchange) throws IOException {
    exchange.sendResponseHeaders(200, 0);
    try (OutputStream body = new GZIPOutputStream(exchange.getResponseBody())) {
      body.write(report().getBytes(StandardCharsets.UTF_8));
    }
  }

  public static void main(String[] arguments) throws IOException {
    int port = Integer.parseInt(arguments[0]);
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
    server.createContext("/", Service::answer);
    server.setExecutor(Executors.newFixedThreadPool(4));
    server.start();
  }
}
