import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Virtual SECONDS: virtual threads that work before and after they yield. It needs JDK 21. */
public final class Virtual {
  private static long sink;

  private Virtual() {}

  static void spin() {
    for (int i = 0; i < 300000; i++) {
      sink = sink * 31 + i;
    }
  }

  static void fresh() {
    spin();
  }

  static void resumed() {
    Thread.yield();
    spin();
  }

  static void descend(int depth) {
    if (depth > 0) {
      descend(depth - 1);
    } else {
      fresh();
      resumed();
    }
  }

  public static void main(String[] arguments) throws Exception {
    ExecutorService threads =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    long deadline = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
    while (System.nanoTime() < deadline) {
      threads.submit(() -> descend(200)).get();
    }
  }
}
