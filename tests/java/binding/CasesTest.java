package binding;

import static org.junit.jupiter.api.Assertions.*;

import dev.ferrule.*;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The cases that every binding must agree on. tests/bindings/make_cases.py has their format. */
class CasesTest {
  static List<String> names() throws IOException {
    try (Stream<Path> files = Files.list(Path.of(System.getProperty("cases")))) {
      return files
          .map(file -> file.getFileName().toString())
          .filter(name -> name.endsWith(".txt"))
          .map(name -> name.replace(".txt", ""))
          .toList();
    }
  }

  @ParameterizedTest
  @MethodSource("names")
  void answersAreThoseOfOnnxRuntime(String name) throws IOException {
    String stem = Path.of(System.getProperty("cases"), name).toString();
    Map<String, Tensor> inputs = new HashMap<>();
    Map<String, Tensor> expected = new HashMap<>();
    for (String line : Files.readAllLines(Path.of(stem + ".txt"))) {
      String[] words = line.split(" ");
      (words[0].equals("input") ? inputs : expected).put(words[1], parse(words));
    }
    try (Session session = Session.open(stem + ".onnx");
        Outputs outputs = session.run(inputs)) {
      assertEquals(expected.size(), outputs.names().size());
      expected.forEach((output, tensor) -> assertAgrees(tensor, outputs.get(output)));
    }
  }

  private static Tensor parse(String[] words) {
    DataType dtype = DataType.valueOf(words[2].toUpperCase(Locale.ROOT));
    int start = 4 + Integer.parseInt(words[3]);
    long[] shape = Arrays.stream(words, 4, start).mapToLong(Long::parseLong).toArray();
    String[] items = Arrays.copyOfRange(words, start, words.length);
    float[] floats = new float[items.length];
    byte[] bytes = new byte[items.length];
    for (int index = 0; dtype != DataType.STRING && index < items.length; index++) {
      floats[index] = Float.parseFloat(items[index]);
      bytes[index] = (byte) floats[index];
    }
    return switch (dtype) {
      case STRING -> Tensor.of(items, shape);
      case FLOAT32 -> Tensor.of(floats, shape);
      case INT32 -> Tensor.of(Stream.of(items).mapToInt(Integer::parseInt).toArray(), shape);
      case INT64 -> Tensor.of(Stream.of(items).mapToLong(Long::parseLong).toArray(), shape);
      default -> Tensor.of(bytes, dtype, shape);
    };
  }

  private static void assertAgrees(Tensor expected, Tensor actual) {
    assertEquals(expected.dtype(), actual.dtype());
    assertArrayEquals(expected.shape(), actual.shape());
    switch (expected.dtype()) {
      case STRING -> assertArrayEquals(expected.toStringArray(), actual.toStringArray());
      case FLOAT32 -> {
        float[] wanted = expected.toFloatArray();
        float[] given = actual.toFloatArray();
        for (int index = 0; index < wanted.length; index++) {
          assertEquals(wanted[index], given[index], 1e-4 * (1 + Math.abs(wanted[index])));
        }
      }
      default -> assertArrayEquals(expected.toByteArray(), actual.toByteArray());
    }
  }
}
