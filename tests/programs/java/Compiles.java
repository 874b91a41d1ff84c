import java.util.Arrays;
import javax.tools.ToolProvider;

/** Compiles SECONDS ARGUMENT...: runs javac with these arguments, again and again. */
public final class Compiles {
  private Compiles() {}

  public static void main(String[] arguments) {
    String[] rest = Arrays.copyOfRange(arguments, 1, arguments.length);
    Clock.repeat(
        arguments[0],
        () -> {
          if (ToolProvider.getSystemJavaCompiler().run(null, null, null, rest) != 0) {
            System.exit(1);
          }
        });
  }
}
