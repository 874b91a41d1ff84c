import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Map;
import java.util.TreeMap;

/** Lets a program time its own phases. */
final class Clock {
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  private static final Map<String, Long> CPU = new TreeMap<>();
  private static final Map<String, Long> WALL = new TreeMap<>();

  private Clock() {}

  static void time(String name, Runnable phase) {
    long wall = System.nanoTime();
    long cpu = THREADS.getCurrentThreadCpuTime();
    phase.run();
    CPU.merge(name, THREADS.getCurrentThreadCpuTime() - cpu, Long::sum);
    WALL.merge(name, System.nanoTime() - wall, Long::sum);
  }

  /** For this much of the thread's CPU time, so that a busy machine gives as many samples. */
  static void repeat(String seconds, Runnable work) {
    long deadline = THREADS.getCurrentThreadCpuTime() + (long) (Double.parseDouble(seconds) * 1e9);
    while (THREADS.getCurrentThreadCpuTime() < deadline) {
      work.run();
    }
  }

  /** Prints the times so far as JSON, and starts afresh. */
  static void report() {
    String text = "{cpu=" + CPU + ", wall=" + WALL + "}";
    System.out.println(text.replaceAll("([\\w.]+)=", "\"$1\": "));
    CPU.clear();
    WALL.clear();
  }
}
