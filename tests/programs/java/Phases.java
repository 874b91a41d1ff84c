import java.io.IOException;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/** Phases SECONDS [attached]: works in ways that are each hard to unwind, and times them. */
public final class Phases {
  private static final Random RANDOM = new Random();
  private static final Shape[] SHAPES = {new Square(), new Cube(), new Line(), new Point()};
  private static final byte[] SOURCE = new byte[1 << 15];
  private static final byte[] TARGET = new byte[1 << 16];
  private static final Deflater DEFLATER = new Deflater();
  private static final Object[] KEPT = new Object[1024];
  private static final int LONGEST_NAP_US = Integer.getInteger("nap.us", 600);
  private static long sink;

  private Phases() {}

  interface Shape {
    long size(long side);
  }

  static final class Square implements Shape {
    public long size(long side) {
      return side * side;
    }
  }

  static final class Cube implements Shape {
    public long size(long side) {
      return side * side * side;
    }
  }

  static final class Line implements Shape {
    public long size(long side) {
      return side;
    }
  }

  static final class Point implements Shape {
    public long size(long side) {
      return 1;
    }
  }

  static void calls() {
    for (int i = RANDOM.nextInt(200000); i > 0; i--) {
      sink += SHAPES[i & 3].size(i);
    }
  }

  static void copies() {
    for (int i = RANDOM.nextInt(1000); i > 0; i--) {
      System.arraycopy(SOURCE, 0, TARGET, i, SOURCE.length - i);
    }
  }

  static void allocates() {
    for (int i = RANDOM.nextInt(40000); i > 0; i--) {
      KEPT[i % KEPT.length] = new long[i & 31];
    }
  }

  static void compresses() {
    DEFLATER.reset();
    DEFLATER.setInput(SOURCE, 0, RANDOM.nextInt(SOURCE.length));
    DEFLATER.finish();
    sink += DEFLATER.deflate(TARGET); // the line of a call
  }

  static void sleeps() {
    LockSupport.parkNanos(RANDOM.nextInt(LONGEST_NAP_US * 1000));
  }

  static void round() {
    Clock.time("Phases.calls", Phases::calls);
    Clock.time("Phases.copies", Phases::copies);
    Clock.time("Phases.allocates", Phases::allocates);
    Clock.time("Phases.compresses", Phases::compresses);
    Clock.time("Phases.sleeps", Phases::sleeps);
  }

  /** To be attached to, it warms up, and then waits for a line before and after its work. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    for (int i = 0; i < SOURCE.length; i++) {
      SOURCE[i] = (byte) RANDOM.nextInt(16);
    }
    if (arguments.length > 1) {
      Clock.repeat("0.5", Phases::round);
      Clock.report();
      System.in.read();
    }
    Thread worker = new Thread(() -> Clock.repeat(arguments[0], Phases::round));
    worker.setName("a name too long for the kernel \u706b \ud83d\udd25");
    worker.start();
    worker.join();
    Clock.report();
  }
}
