package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import dev.ferrule.*;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The model appends x to its cache, and gives the cache's sum. */
class StateTest {
  private final Session session = open("cache", new SessionOptions().state("after", "before"));

  @AfterEach
  void close() {
    session.close();
  }

  private static Map<String, Tensor> feed(float... values) {
    return Map.of("x", Tensor.of(values, 1, values.length));
  }

  private float step(State state, float... values) {
    try (Outputs outputs = session.run(feed(values), state)) {
      assertEquals(List.of("y"), outputs.names());
      return outputs.get(0).toFloatArray()[0];
    }
  }

  @Test
  void carriedPortsBelongToTheState() {
    assertEquals(List.of("x"), session.inputs().stream().map(Port::name).toList());
    assertEquals(List.of("y"), session.outputs().stream().map(Port::name).toList());
    assertEquals(List.of("before"), session.createState().names());
  }

  @Test
  void streamsAreIndependentAndCanBeRewound() {
    try (State first = session.createState(1, 2)) {
      assertEquals(6, step(first, 1, 2, 3));
      State second = first.copy();
      first.truncate(1);
      assertEquals(11, step(first, 10));
      assertEquals(26, step(second, 20));
      assertEquals(2, first.length());
      assertArrayEquals(new float[] {1, 10}, first.get("before").toFloatArray());
      first.set("before", Tensor.of(new float[] {7}, 1, 1));
      assertEquals(8, step(first, 1));
      first.reset();
      assertEquals(1, step(first, 1));
    }
  }

  @Test
  void reusableAndAsynchronousRunsAdvanceIt() throws Exception {
    try (State state = session.createState();
        Run run = session.createRun().bindState(state).bindInputs(feed(2))) {
      run.execute().close();
      run.executeAsync().get().close();
      assertArrayEquals(
          new float[] {9}, session.runAsync(feed(5), state).get().get(0).toFloatArray());
    }
  }

  @Test
  void misuseLeavesItAsItWas() {
    State state = session.createState();
    step(state, 4);
    assertFails(FerruleException.class, "state", () -> session.run(feed(1)));
    assertThrows(InputException.class, () -> session.run(Map.of("x", floats(1)), state));
    assertFails(FerruleException.class, "absent", () -> state.get("absent"));
    assertEquals(5, step(state, 1));
    state.close();
    assertFails(ArgumentException.class, "state is closed", () -> step(state, 1));
  }
}
