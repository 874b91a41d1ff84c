import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;

/** NewCode ROUNDS: each round loads a chain of new classes, runs it, and prints a line. */
public final class NewCode extends ClassLoader {
  private static final int CHAIN = 10;

  /** What is copied, under new names for its methods. */
  public static final class Link implements Consumer<Runnable> {
    private static void step1of000000(Runnable next) {
      step2of000000(next);
    }

    private static void step2of000000(Runnable next) {
      next.run();
    }

    public void accept(Runnable next) {
      step1of000000(next);
    }
  }

  static void spin() {
    Clock.repeat("0.0005", () -> {});
  }

  @SuppressWarnings("unchecked")
  static Runnable before(Runnable next, byte[] bytes) throws ReflectiveOperationException {
    Class<?> copy = new NewCode().defineClass("NewCode$Link", bytes, 0, bytes.length);
    Consumer<Runnable> link = (Consumer<Runnable>) copy.getConstructor().newInstance();
    return () -> link.accept(next);
  }

  public static void main(String[] arguments) throws Exception {
    ByteArrayOutputStream template = new ByteArrayOutputStream();
    try (InputStream file = NewCode.class.getResourceAsStream("NewCode$Link.class")) {
      for (int next; (next = file.read()) >= 0; ) {
        template.write(next);
      }
    }
    for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
      String text = template.toString("ISO-8859-1").replace("000000", String.format("%06d", round));
      Runnable chain = NewCode::spin;
      for (int link = 0; link < CHAIN; link++) {
        chain = before(chain, text.getBytes(StandardCharsets.ISO_8859_1));
      }
      chain.run();
      System.out.println(round);
      Thread.sleep(10);
    }
  }
}
