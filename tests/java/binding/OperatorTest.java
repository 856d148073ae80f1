package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import dev.ferrule.*;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class OperatorTest {
  private static Session openWith(String model, Operator operator) {
    try (OpRegistry ops = new OpRegistry().add("test", "Custom", operator)) {
      return open(model, new SessionOptions().ops(ops));
    }
  }

  @Test
  void operatorGetsInputsAndAttributesOnAnyThread() throws Exception {
    Operator scale =
        (inputs, attributes) -> {
          assertArrayEquals(new long[] {4, 5}, attributes.getLongs("sizes"));
          assertArrayEquals(new int[] {7, 8}, attributes.getTensor("table").toIntArray());
          assertEquals("é", attributes.getString("label", ""));
          assertEquals(9, attributes.getLong("absent", 9));
          float factor = (float) attributes.getDouble("factor", 1);
          return List.of(floats(inputs.get(0).toFloatArray()[0] * factor));
        };
    try (Session session = openWith("custom", scale)) {
      assertArrayEquals(new float[] {6}, run(session, floats(2)));
      Outputs outputs = session.runAsync(Map.of("x", floats(3))).get();
      assertArrayEquals(new float[] {9}, outputs.get("y").toFloatArray());
    }
  }

  @Test
  void operatorTakesAndGivesStrings() {
    Operator smile =
        (inputs, attributes) ->
            List.of(Tensor.of(new String[] {inputs.get(0).toStringArray()[0] + "😀"}, 1));
    Tensor x = Tensor.of(new String[] {"é"}, 1);
    Outputs outputs = openWith("custom-text", smile).run(Map.of("x", x));
    assertArrayEquals(new String[] {"é😀"}, outputs.get("y").toStringArray());
  }

  @Test
  void dynamicOperatorSizesItsOutput() {
    Operator zeros =
        new Operator() {
          @Override
          public List<Tensor> compute(List<Tensor> inputs, Attributes attributes) {
            return List.of(floats(new float[(int) inputs.get(0).toFloatArray()[0]]));
          }

          @Override
          public List<TensorSpec> shapes(List<TensorSpec> inputs, Attributes attributes) {
            return List.of(new TensorSpec(DataType.FLOAT32, -1));
          }

          @Override
          public boolean isDynamic() {
            return true;
          }
        };
    try (Session session = openWith("custom", zeros)) {
      assertEquals(5, run(session, floats(5)).length);
      assertEquals(0, run(session, floats(0)).length);
    }
  }

  @Test
  void whatAnOperatorThrowsIsTheCause() {
    IOException thrown = new IOException("no luck 😀");
    Operator failing =
        (inputs, attributes) -> {
          throw thrown;
        };
    Session session = openWith("custom", failing);
    Throwable failure =
        assertFails(OperatorException.class, "no luck", () -> run(session, floats(1)));
    assertSame(thrown, failure.getCause());
  }

  @Test
  void wrongResultIsRefused() {
    Session tooLong = openWith("custom", (inputs, attributes) -> List.of(floats(1, 2)));
    assertFails(OperatorException.class, "float32[2]", () -> run(tooLong, floats(1)));
    Session silent = openWith("custom", (inputs, attributes) -> List.of());
    assertFails(OperatorException.class, "nothing for output 0", () -> run(silent, floats(1)));
  }

  @Test
  void functionDefinesAnOperator() throws IOException {
    try (OpRegistry ops = new OpRegistry()) {
      ops.addFunction(Files.readAllBytes(MODELS.resolve("twice.function")));
      assertArrayEquals(
          new float[] {8}, run(open("custom", new SessionOptions().ops(ops)), floats(4)));
      assertFails(
          FileException.class, "absent.so", () -> ops.loadPlugin(MODELS.resolve("absent.so")));
    }
  }
}
