/** Inlined SECONDS: one loop with two inlined methods, of which the first does three times as much. */
public final class Inlined {
  private static long sink = 1;

  private Inlined() {}

  static long step(long value) {
    return (value ^ value >>> 29) * 0x9e3779b97f4a7c15L;
  }

  static long four(long value) {
    return step(step(step(step(value))));
  }

  static long heavy(long value) {
    for (int i = 0; i < 300; i++) {
      value = four(value);
    }
    return value;
  }

  static long light(long value) {
    for (int i = 0; i < 100; i++) {
      value = four(value);
    }
    return value;
  }

  static void both() {
    sink = light(heavy(sink));
  }

  public static void main(String[] arguments) {
    long deadline = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
    while (System.nanoTime() < deadline) {
      for (int i = 0; i < 100; i++) {
        both();
      }
    }
  }
}
