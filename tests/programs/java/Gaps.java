import java.io.IOException;
import java.io.PrintWriter;

/**
 * Watches the clock for interruptions, 50 frames deep. For each tenth of a second it writes the time
 * lost to them to the file "gaps", in microseconds a second.
 */
public final class Gaps {
  private static final long SHORTEST_GAP = 1000;

  private Gaps() {}

  static long lostIn(long nanoseconds) {
    long before = System.nanoTime();
    long lost = 0;
    for (long end = before + nanoseconds; before < end; ) {
      long now = System.nanoTime();
      lost += now - before > SHORTEST_GAP ? now - before : 0;
      before = now;
    }
    return lost;
  }

  static long descend(int depth, long nanoseconds) {
    return depth == 0 ? lostIn(nanoseconds) : descend(depth - 1, nanoseconds);
  }

  public static void main(String[] arguments) throws IOException {
    for (int i = 0; i < 5000; i++) {
      descend(50, 100000);
    }
    try (PrintWriter out = new PrintWriter("gaps", "UTF-8")) {
      for (int i = 0; i < 10; i++) {
        out.println(descend(50, 100000000) / 100);
      }
    }
  }
}
