import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Random;

/** LeafCalls SECONDS: spends its time in routines of the JVM that compiled code calls with no safepoint. */
public final class LeafCalls {
  private static final byte[] BYTES = new byte[20000];
  private static volatile Object sink;

  private LeafCalls() {}

  static void copies() {
    System.arraycopy(BYTES, 0, BYTES, 10000, 9999); // the line of the copy
  }

  static void duplicates() {
    sink = Arrays.copyOf(BYTES, 19000);
  }

  static void both() {
    copies();
    duplicates();
  }

  public static void main(String[] arguments) {
    Random random = new Random(1);
    BigInteger modulus = new BigInteger(2048, random).setBit(0);
    BigInteger base = new BigInteger(2000, random);
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    long deadline = threads.getCurrentThreadCpuTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
    while (threads.getCurrentThreadCpuTime() < deadline) {
      sink = base.modPow(base, modulus);
      for (int i = 0; i < 400; i++) {
        both();
      }
    }
  }
}
