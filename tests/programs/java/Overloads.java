/** Two methods of one name, of which the second takes twice as long. */
public final class Overloads {
    private static volatile long sink;

    private Overloads() {
    }

    static void mix(int rounds) {
        long x = sink;
        for (int i = 0; i < rounds; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        sink = x;
    }

    static void mix(String[] words, long rounds) {
        long x = words.length;
        for (int i = 0; i < rounds; i++) {
            x = x * 6364136223846793005L + (x >>> 29) + 1;
        }
        sink = x;
    }

    public static void main(String[] words) {
        for (int i = 0; i < 2000; i++) {
            mix(100_000);
            mix(words, 200_000);
        }
    }
}
