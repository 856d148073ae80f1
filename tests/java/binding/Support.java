package binding;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ferrule.*;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.function.Executable;

/** What the tests share. They are outside dev.ferrule, so they see only what users do. */
public final class Support {
  public static final Path MODELS = Path.of(System.getProperty("models"));

  private Support() {}

  public static Path model(String name) {
    return MODELS.resolve(name + ".onnx");
  }

  public static Session open(String name) {
    return open(name, new SessionOptions());
  }

  public static Session open(String name, SessionOptions options) {
    return Session.open(model(name).toString(), options);
  }

  public static Tensor floats(float... values) {
    return Tensor.of(values, values.length);
  }

  /** Feeds "x", closes it, and returns "y". */
  public static float[] run(Session session, Tensor x) {
    try (x;
        Outputs outputs = session.run(Map.of("x", x))) {
      return outputs.get("y").toFloatArray();
    }
  }

  /** Inputs for the model "slow", which negates a 1 this many times. */
  public static Map<String, Tensor> turns(long count) {
    return Map.of("count", Tensor.of(new long[] {count}), "x", floats(1));
  }

  public static ByteBuffer direct(int size) {
    return ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder());
  }

  public static <T extends Throwable> T assertFails(Class<T> type, String part, Executable call) {
    T failure = assertThrows(type, call);
    assertTrue(failure.getMessage().contains(part), failure.getMessage());
    return failure;
  }

  /** The suite's timeout ends a wait that is in vain. */
  public static void collectGarbageUntil(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      System.gc();
      Thread.sleep(10);
    }
  }
}
