import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** Locks SECONDS: threads that wait for a monitor, for a ReentrantLock, and for each other. */
public final class Locks {
  private static final Cache CACHE = new Cache();
  private static final Lock AUDIT = new ReentrantLock();
  private static final BlockingQueue<Integer> FIRST = new LinkedBlockingQueue<>();
  private static final BlockingQueue<Integer> SECOND = new LinkedBlockingQueue<>();
  private static int reads;

  private Locks() {}

  private static final class Cache {}

  private interface Step {
    void run() throws InterruptedException;
  }

  private static void holdsMonitor() throws InterruptedException {
    synchronized (CACHE) {
      Thread.sleep(4);
    }
  }

  private static void waitsForMonitor() {
    synchronized (CACHE) {
      reads++;
    }
  }

  private static void holdsLock() throws InterruptedException {
    AUDIT.lock();
    try {
      Thread.sleep(4);
    } finally {
      AUDIT.unlock();
    }
  }

  private static void waitsForLock() {
    AUDIT.lock();
    AUDIT.unlock();
  }

  private static void endsFirst() throws InterruptedException {
    FIRST.put(1);
  }

  private static void endsSecond() throws InterruptedException {
    SECOND.put(2);
  }

  private static void awaitsFirst() throws InterruptedException {
    FIRST.take();
  }

  private static void awaitsSecond() throws InterruptedException {
    SECOND.take();
  }

  /** It rests after each step. */
  private static void repeat(String name, int restMs, Step... steps) {
    Runnable loop =
        () -> {
          try {
            for (int i = 0; ; i = (i + 1) % steps.length) {
              steps[i].run();
              Thread.sleep(restMs);
            }
          } catch (InterruptedException e) {
            throw new IllegalStateException(e);
          }
        };
    Thread thread = new Thread(loop, name);
    thread.setDaemon(true);
    thread.start();
  }

  public static void main(String[] arguments) throws InterruptedException {
    repeat("holder", 4, Locks::holdsMonitor);
    repeat("holder", 4, Locks::holdsLock);
    repeat("waiter", 1, Locks::waitsForMonitor);
    repeat("waiter", 1, Locks::waitsForLock);
    repeat("server", 5, Locks::endsFirst, Locks::endsSecond);
    repeat("client", 0, Locks::awaitsFirst, Locks::awaitsSecond);
    Thread.sleep((long) (Double.parseDouble(arguments[0]) * 1000));
  }
}
