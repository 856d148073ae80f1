package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import dev.ferrule.*;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;

class MemoryTest {
  private static Tensor square(long side) {
    return Tensor.zeros(DataType.FLOAT32, side, side);
  }

  @Test
  void limitRefusesWithFiguresAndCanBeRaised() {
    try (Session session = open("square", new SessionOptions().memoryLimit(1 << 20));
        Allocator allocator = session.allocator()) {
      OutOfMemoryException failure =
          assertThrows(OutOfMemoryException.class, () -> run(session, square(512)));
      assertEquals(1 << 20, failure.limit());
      assertTrue(failure.needed() > failure.limit());
      assertEquals(4, run(session, square(2)).length);
      allocator.setLimit(session.estimate(new Shapes().dimension("n", 512)).total() + (1 << 20));
      assertEquals(512 * 512, run(session, square(512)).length);
    }
  }

  @Test
  void trimAndCloseGiveMemoryBack() {
    try (Allocator allocator = Allocator.create(0)) {
      try (Session session = open("square", new SessionOptions().allocator(allocator))) {
        run(session, square(512));
        assertTrue(allocator.usage(MemoryPurpose.ACTIVATIONS).peak() >= 1 << 20);
        session.trim();
        MemoryStats stats = session.memory().get("cpu");
        assertTrue(stats.inUse() + stats.cached() < 1 << 19, stats.toString());
        run(session, square(2));
      }
      allocator.resetPeak();
      assertEquals(0, allocator.stats().peak());
    }
  }

  @Test
  void boundsAreCheckedAsTheSessionOpens() {
    SessionOptions options = new SessionOptions().memoryLimit(1 << 20);
    options.bounds(new Shapes().input("x", 512, 512));
    assertThrows(OutOfMemoryException.class, () -> open("square", options));
    options.bounds(new Shapes().dimension("batch", 1));
    assertFails(InputException.class, "batch", () -> open("square", options));
  }

  @Test
  void whatIsNeverClosedIsFreed() throws InterruptedException {
    try (Allocator allocator = Allocator.create(0)) {
      open("square", new SessionOptions().allocator(allocator)).run(Map.of("x", square(8)));
      collectGarbageUntil(() -> allocator.stats().inUse() == 0);
    }
  }

  @Test
  void applicationsMemoryIsUsedAndGivenBack() throws ReflectiveOperationException {
    ByteBuffer arena = direct(16 << 20).alignedSlice(4096);
    Field field = Buffer.class.getDeclaredField("address");
    field.setAccessible(true);
    long start = field.getLong(arena);
    Map<Long, Long> sizes = new ConcurrentHashMap<>();
    MemorySource source =
        new MemorySource() {
          @Override
          public synchronized long allocate(long size, long alignment) {
            long address = start + arena.position();
            arena.position(arena.position() + (int) (size + 4095 & -4096));
            sizes.put(address, size);
            return address;
          }

          @Override
          public void free(long address, long size) {
            sizes.remove(address, size);
          }
        };
    try (Allocator allocator = Allocator.create(source, 0);
        Session session = open("relu", new SessionOptions().allocator(allocator))) {
      assertArrayEquals(new float[] {0}, run(session, floats(-1)));
      assertFalse(sizes.isEmpty());
      // The arena is too small for this output, so the source throws.
      assertThrows(OutOfMemoryException.class, () -> run(session, floats(new float[5 << 20])));
    }
    assertEquals(Map.of(), sizes);
  }
}
