package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import dev.ferrule.*;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class TensorTest {
  @Test
  void everyKindOfArrayComesBack() {
    long[] longs = {(1L << 53) + 1, -1};
    assertArrayEquals(longs, Tensor.of(longs, 2).toLongArray());
    assertArrayEquals(longs, Tensor.of(LongBuffer.wrap(longs), 2).toLongArray());
    int[] ints = {3, -4};
    assertArrayEquals(ints, Tensor.of(ints, 1, 2).toIntArray());
    assertArrayEquals(ints, Tensor.of(IntBuffer.wrap(ints), 2).toIntArray());
    double[] doubles = {0.1};
    assertArrayEquals(doubles, Tensor.of(doubles).toDoubleArray());
    assertArrayEquals(doubles, Tensor.of(DoubleBuffer.wrap(doubles)).toDoubleArray());
    boolean[] flags = {true, false};
    assertArrayEquals(flags, Tensor.of(flags, 2).toBooleanArray());
    short[] halves = {0x3c00};
    assertArrayEquals(halves, Tensor.of(halves, DataType.FLOAT16, 1).toShortArray());
    byte[] nibbles = {0x21, 0x03};
    assertArrayEquals(
        nibbles, Tensor.of(ByteBuffer.wrap(nibbles), DataType.UINT4, 3).toByteArray());
    String[] texts = {"", "a\0b", "模型 😀"};
    assertArrayEquals(texts, Tensor.of(texts, 3).toStringArray());
    assertEquals(0, Tensor.of(direct(0), DataType.FLOAT32, 4, 0).buffer().remaining());
  }

  @Test
  void wrongSizesAndTypesAreNamed() {
    assertFails(FerruleException.class, "float32[2,2]", () -> Tensor.of(new float[3], 2, 2));
    assertFails(FerruleException.class, "negative", () -> Tensor.zeros(DataType.INT8, -1));
    assertFails(InputException.class, "has 12", () -> Tensor.of(direct(12), DataType.FLOAT32, 2));
    assertFails(ArgumentException.class, "float32[1] on cpu as int64", floats(1)::toLongArray);
    assertThrows(NullPointerException.class, () -> Tensor.of(new float[1], (long[]) null));
  }

  @Test
  void directBufferIsSharedAndArrayIsCopied() {
    FloatBuffer buffer = direct(4).asFloatBuffer();
    float[] array = {1};
    Tensor shared = Tensor.of(buffer, 1);
    Tensor copied = Tensor.of(array, 1);
    buffer.put(0, 5);
    array[0] = 5;
    assertArrayEquals(new float[] {5}, shared.toFloatArray());
    assertArrayEquals(new float[] {1}, copied.toFloatArray());
  }

  @Test
  void bufferGivesItsRemainingValuesAndKeepsItsPosition() {
    FloatBuffer heap = FloatBuffer.allocate(5);
    FloatBuffer heapView = ByteBuffer.allocate(20).order(ByteOrder.BIG_ENDIAN).asFloatBuffer();
    try (Session session = open("relu")) {
      for (FloatBuffer buffer : List.of(heap, heapView, direct(20).asFloatBuffer())) {
        buffer.put(new float[] {9, -1, 2, 3, 9}).position(1).limit(4);
        for (FloatBuffer view : List.of(buffer, buffer.slice(), buffer.asReadOnlyBuffer())) {
          assertArrayEquals(new float[] {0, 2, 3}, run(session, Tensor.of(view, 3)));
          assertEquals(3, view.remaining());
        }
      }
      ByteBuffer misaligned = direct(9).putFloat(1, 7).position(1).limit(5);
      assertArrayEquals(new float[] {7}, run(session, Tensor.of(misaligned, DataType.FLOAT32, 1)));
    }
  }

  @Test
  void bigEndianBufferIsRefusedByName() {
    ByteBuffer direct = ByteBuffer.allocateDirect(4);
    ByteBuffer heap = ByteBuffer.allocate(4);
    assertFails(InputException.class, "BIG_ENDIAN", () -> Tensor.of(direct.asFloatBuffer(), 1));
    assertFails(InputException.class, "BIG_ENDIAN", () -> Tensor.of(direct, DataType.INT32, 1));
    assertFails(InputException.class, "BIG_ENDIAN", () -> Tensor.of(heap, DataType.INT32, 1));
    assertEquals(4, Tensor.of(direct, DataType.UINT8, 4).count());
  }

  @Test
  void readOnlyBufferIsNeverWritten() {
    Tensor tensor = Tensor.of(direct(4).asFloatBuffer().asReadOnlyBuffer(), 1);
    assertTrue(tensor.buffer().isReadOnly());
    assertFails(ArgumentException.class, "read-only", () -> tensor.copyFrom(floats(1)));
    try (Session session = open("relu");
        Run run = session.createRun()) {
      assertFails(InputException.class, "read-only", () -> run.bindOutput("y", tensor));
    }
  }

  @Test
  void tensorKeepsItsBufferUntilItIsClosed() throws InterruptedException {
    ByteBuffer buffer = direct(4).putFloat(0, 3);
    WeakReference<ByteBuffer> watched = new WeakReference<>(buffer);
    Tensor tensor = Tensor.of(buffer, DataType.FLOAT32, 1);
    buffer = null;
    System.gc();
    assertNotNull(watched.get());
    assertArrayEquals(new float[] {3}, tensor.toFloatArray());
    tensor.close();
    collectGarbageUntil(() -> watched.get() == null);
  }

  @Test
  void viewKeepsTheMemoryOfAClosedTensor() throws InterruptedException {
    try (Allocator allocator = Allocator.create(0)) {
      Tensor tensor = floats(1, 2).to(allocator);
      FloatBuffer view = tensor.buffer().asFloatBuffer();
      tensor.close();
      System.gc();
      assertTrue(allocator.stats().inUse() > 0);
      assertEquals(2, view.get(1));
      view = null;
      collectGarbageUntil(() -> allocator.stats().inUse() == 0);
    }
  }

  @Test
  void sequencesMapsAndOptionalsGoInAndOut() {
    SequenceValue parts = SequenceValue.ofTensors(DataType.FLOAT32, List.of(floats(1)));
    Outputs outputs = open("sequence").run(Map.of("parts", parts, "x", floats(2, 3)));
    SequenceValue more = (SequenceValue) outputs.value("more");
    assertEquals(2, more.size());
    assertArrayEquals(new float[] {2, 3}, ((Tensor) more.get(1)).toFloatArray());
    assertFails(ArgumentException.class, "no tensor", () -> outputs.get("more"));

    MapValue map = MapValue.of(Tensor.of(new String[] {"b"}, 1), floats(4));
    assertEquals(2, SequenceValue.ofMaps(DataType.FLOAT32, List.of(map, map)).size());
    MapValue row =
        (MapValue) ((SequenceValue) open("maps").run(Map.of("x", map)).value("y")).get(0);
    assertArrayEquals(new long[] {5, 6}, row.keys().toLongArray());
    assertArrayEquals(new float[] {0, 4}, row.values().toFloatArray());

    assertFalse(open("optional").run(Map.of("x", EmptyValue.create())).get(0).toBooleanArray()[0]);
    assertTrue(open("optional").run(Map.of("x", floats(1))).get(0).toBooleanArray()[0]);
  }
}
