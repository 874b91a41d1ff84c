/** What Unloads makes copies of. It runs for long enough to be compiled. */
public final class Doomed000000 implements Runnable {
  private long sink;

  private void inner000000(int count) {
    for (int i = 0; i < count; i++) {
      sink = sink * 31 + i;
    }
  }

  public void run() {
    for (int i = (int) (Math.random() * 3000); i > 0; i--) {
      inner000000(1000);
    }
  }
}
