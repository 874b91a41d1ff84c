import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Unloads SECONDS CLASS_FILE: runs copies of Doomed000000 under new numbers, and unloads them every
 * 30 ms. A class with an even number is only ever called from even(), so a stale name shows.
 */
public final class Unloads extends ClassLoader {
  private static int count;

  static void even(Runnable doomed) {
    doomed.run();
  }

  static void odd(Runnable doomed) {
    doomed.run();
  }

  static void runCopy(String template) {
    String number = String.format("%06d", ++count);
    byte[] bytes = template.replace("000000", number).getBytes(StandardCharsets.ISO_8859_1);
    try {
      Class<?> copy = new Unloads().defineClass("Doomed" + number, bytes, 0, bytes.length);
      Runnable doomed = (Runnable) copy.getConstructor().newInstance();
      if (count % 2 == 0) {
        even(doomed);
      } else {
        odd(doomed);
      }
    } catch (ReflectiveOperationException failure) {
      throw new IllegalStateException(failure);
    }
  }

  public static void main(String[] arguments) throws IOException {
    byte[] bytes = Files.readAllBytes(Paths.get(arguments[1]));
    String template = new String(bytes, StandardCharsets.ISO_8859_1);
    Clock.repeat(
        arguments[0],
        () -> {
          Clock.repeat("0.03", () -> runCopy(template));
          System.gc();
        });
  }
}
