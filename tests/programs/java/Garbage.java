import java.util.ArrayList;
import java.util.List;

/** Makes small objects 30 frames deep, and prints the seconds that its best round took. */
public final class Garbage {
    private static volatile Object sink;

    private Garbage() {
    }

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        for (int i = 0; i < 3_000_000; i++) {
            List<int[]> list = new ArrayList<>();
            list.add(new int[i & 63]);
            sink = list;
        }
    }

    public static void main(String[] words) {
        long best = Long.MAX_VALUE;
        for (int round = 0; round < 12; round++) {
            long began = System.nanoTime();
            descend(30);
            best = Math.min(best, System.nanoTime() - began);
        }
        System.out.println(best / 1e9);
    }
}
