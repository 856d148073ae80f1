package app;

import dev.ferrule.*;
import java.util.Arrays;
import java.util.Map;

/** An application for the shrinker, which goes through a callback, a record and an exception. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) {
    try (OpRegistry ops = new OpRegistry().add("test", "Custom", (inputs, attributes) -> inputs);
        Session session = Session.open(arguments[0], new SessionOptions().ops(ops));
        Tensor x = Tensor.of(new float[] {1, -2}, 2);
        Outputs outputs = session.run(Map.of("x", x))) {
      System.out.println(Arrays.toString(outputs.get("y").toFloatArray()));
      session.run(Map.of("z", x));
    } catch (InputException failure) {
      System.out.println(failure.getMessage());
    }
  }
}
