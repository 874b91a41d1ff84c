import java.io.IOException;

/** As allocs.c. With a second argument it waits for a line before it starts, and before it ends. */
public final class Allocs {
    private static final int HEADER = 16;
    private static Object[] kept;
    private static int keptCount;
    private static volatile byte[] sink;

    private Allocs() {
    }

    private static long[] allocate(long wanted, int least, int doublings, int keepsOneIn) {
        long[] amounts = new long[2];
        for (int calls = 0; amounts[0] < wanted; calls++) {
            int size = least << calls % doublings;
            sink = new byte[size - HEADER];
            amounts[0] += size;
            if (calls % keepsOneIn == 0) {
                kept[keptCount++] = sink;
                amounts[1] += size;
            }
        }
        sink = null;
        return amounts;
    }

    private static long[] tiny(long wanted) {
        return allocate(wanted, HEADER, 5, 13);
    }

    private static long[] medium(long wanted) {
        return allocate(wanted, 1024, 9, 7);
    }

    private static long[] huge(long wanted) {
        return allocate(wanted, 1 << 19, 6, 11);
    }

    private static void direct() {
        kept[keptCount++] = java.nio.ByteBuffer.allocateDirect(64 << 20);
    }

    public static void main(String[] words) throws IOException {
        long bytes = Long.parseLong(words[0]) << 20;
        kept = new Object[(int) (bytes / 1000)];
        if (words.length > 1) {
            System.out.println("ready");
            System.in.read();
        }
        long[][] all = {tiny(bytes), medium(2 * bytes), huge(3 * bytes)};
        direct();
        System.gc();
        String format = "{\"Allocs.tiny\": %d, \"Allocs.medium\": %d, \"Allocs.huge\": %d}";
        System.out.println("{\"alloc\": " + String.format(format, all[0][0], all[1][0], all[2][0])
                + ", \"live\": " + String.format(format, all[0][1], all[1][1], all[2][1]) + "}");
        if (words.length > 1) {
            System.in.read();
        }
    }
}
