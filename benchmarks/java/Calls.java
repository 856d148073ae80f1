import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import dev.ferrule.Tensor;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Callable;

/**
 * Usage: Calls ENGINE MODEL THREADS DIMENSION... A call makes a tensor over a direct buffer, which
 * is the quickest way for both engines, runs, and copies the output into an array.
 */
public final class Calls {
  private static final long[] TIMES = new long[1 << 20];

  private Calls() {}

  private static Callable<float[]> ferrule(String path, int threads, FloatBuffer x, long[] shape) {
    Session session = Session.open(path, new SessionOptions().threads(threads));
    String name = session.inputs().get(0).name();
    return () -> {
      try (Tensor input = Tensor.of(x, shape);
          Outputs outputs = session.run(Map.of(name, input))) {
        return outputs.get(0).toFloatArray();
      }
    };
  }

  private static Callable<float[]> peer(String path, int threads, FloatBuffer x, long[] shape)
      throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(threads);
    OrtSession session = environment.createSession(path, options);
    String name = session.getInputNames().iterator().next();
    return () -> {
      try (OnnxTensor input = OnnxTensor.createTensor(environment, x, shape);
          OrtSession.Result outputs = session.run(Map.of(name, input))) {
        return ((OnnxTensor) outputs.get(0)).getFloatBuffer().array();
      }
    };
  }

  private static void takeTurn(Callable<float[]> call, double seconds) throws Exception {
    long now = System.nanoTime();
    long end = now + (long) (seconds * 1e9);
    int count = 0;
    float[] output;
    do {
      long start = now;
      output = call.call();
      now = System.nanoTime();
      TIMES[count++] = now - start;
    } while (now < end && count < TIMES.length);
    Arrays.sort(TIMES, 0, count);
    double sum = 0;
    for (float value : output) {
      sum += Math.abs(value);
    }
    System.out.println(TIMES[count / 2] + " " + sum);
  }

  public static void main(String[] arguments) throws Exception {
    int threads = Integer.parseInt(arguments[2]);
    long[] shape = Arrays.stream(arguments).skip(3).mapToLong(Long::parseLong).toArray();
    int count = (int) Arrays.stream(shape).reduce(1, Math::multiplyExact);
    FloatBuffer x =
        ByteBuffer.allocateDirect(count * Float.BYTES)
            .order(ByteOrder.nativeOrder())
            .asFloatBuffer();
    for (int index = 0; index < count; index++) {
      x.put(index, index % 7 - 2);
    }
    Callable<float[]> call =
        arguments[0].equals("ferrule")
            ? ferrule(arguments[1], threads, x, shape)
            : peer(arguments[1], threads, x, shape);
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      takeTurn(call, Double.parseDouble(line));
    }
  }
}
