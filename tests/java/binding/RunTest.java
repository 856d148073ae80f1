package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import dev.ferrule.*;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

class RunTest {
  private static final long FOREVER = Long.MAX_VALUE;

  private static Throwable failureOf(Future<?> future) {
    return assertThrows(ExecutionException.class, future::get).getCause();
  }

  @Test
  void boundBuffersAreUsedInPlace() {
    FloatBuffer x = direct(4).asFloatBuffer();
    FloatBuffer y = direct(4).asFloatBuffer();
    try (Session session = open("relu");
        Run run = session.createRun()) {
      run.bindInput("x", Tensor.of(x, 1)).bindOutput("y", Tensor.of(y, 1));
      for (int value : new int[] {3, -3, 4}) {
        x.put(0, value);
        run.execute().close();
        assertEquals(Math.max(value, 0), y.get(0));
      }
      assertEquals(List.of("Relu"), run.profile().stream().map(NodeProfile::op).toList());
    }
  }

  @Test
  void futureGivesTheResultOrTheFailure() throws Exception {
    try (Session session = open("slow")) {
      assertArrayEquals(new float[] {-1}, session.runAsync(turns(3)).get().get(0).toFloatArray());
      assertInstanceOf(InputException.class, failureOf(session.runAsync(Map.of())));
    }
  }

  @Test
  void cancelledRunCanBeUsedAgain() {
    try (Session session = open("slow");
        Run run = session.createRun().bindInputs(turns(FOREVER))) {
      Future<Outputs> first = run.executeAsync();
      assertFails(ArgumentException.class, "in flight", run::execute);
      run.cancel();
      assertInstanceOf(CancelledException.class, failureOf(first));
      run.executeAsync().cancel(true);
      assertArrayEquals(new float[] {1}, run.bindInputs(turns(2)).execute().get(0).toFloatArray());
    }
  }

  @Test
  void closingARunCancelsIt() {
    Run run = open("slow").createRun().bindInputs(turns(FOREVER));
    Future<Outputs> future = run.executeAsync();
    run.close();
    assertInstanceOf(CancelledException.class, failureOf(future));
    run.cancel();
    run.close();
    assertFails(ArgumentException.class, "run is closed", run::execute);
  }

  @Test
  void closingASessionDuringARunLeavesTheResult() throws Exception {
    CompletableFuture<Void> started = new CompletableFuture<>();
    CompletableFuture<Void> closed = new CompletableFuture<>();
    Operator waiting =
        (inputs, attributes) -> {
          started.complete(null);
          closed.get();
          return inputs;
        };
    try (Allocator allocator = Allocator.create(0);
        OpRegistry ops = new OpRegistry().add("test", "Custom", waiting)) {
      Session session = open("custom", new SessionOptions().ops(ops).allocator(allocator));
      Tensor x = floats(7);
      Future<float[]> result = CompletableFuture.supplyAsync(() -> run(session, x));
      started.get();
      session.close();
      x.close();
      closed.complete(null);
      assertArrayEquals(new float[] {7}, result.get());
      assertEquals(0, allocator.stats().inUse());
    }
  }
}
