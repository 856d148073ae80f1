package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Elements in row-major order, on the CPU or a GPU. Its type, shape and place never change.
 *
 * <p>An array or a heap buffer is copied once. A direct buffer is shared: each run reads what it
 * holds then. Of a buffer, the part between its position and its limit counts, and neither moves.
 * Elements are never converted to another type.
 */
public final class Tensor extends Value {
  private @Nullable TensorInfo info;

  Tensor(Handle handle) {
    super(handle);
  }

  /** Creates a float32 tensor. */
  public static Tensor of(float[] values, long... shape) {
    return fromArray(values, (long) values.length * Float.BYTES, DataType.FLOAT32, shape);
  }

  /** Creates a float64 tensor. */
  public static Tensor of(double[] values, long... shape) {
    return fromArray(values, (long) values.length * Double.BYTES, DataType.FLOAT64, shape);
  }

  /** Creates an int32 tensor. */
  public static Tensor of(int[] values, long... shape) {
    return fromArray(values, (long) values.length * Integer.BYTES, DataType.INT32, shape);
  }

  /** Creates an int64 tensor. */
  public static Tensor of(long[] values, long... shape) {
    return fromArray(values, (long) values.length * Long.BYTES, DataType.INT64, shape);
  }

  /** Creates a bool tensor. */
  public static Tensor of(boolean[] values, long... shape) {
    return fromArray(values, values.length, DataType.BOOL, shape);
  }

  /** Creates a tensor of a 16-bit type, such as float16, from the bits of its elements. */
  public static Tensor of(short[] bits, DataType dtype, long... shape) {
    return fromArray(bits, (long) bits.length * Short.BYTES, dtype, shape);
  }

  /** Creates a tensor of any type but strings, from bytes in the machine's order. */
  public static Tensor of(byte[] bytes, DataType dtype, long... shape) {
    return fromArray(bytes, bytes.length, dtype, shape);
  }

  /** Creates a tensor of strings. */
  public static Tensor of(String[] values, long... shape) {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    long[] offsets = new long[values.length + 1];
    for (int index = 0; index < values.length; index++) {
      byte[] bytes = values[index].getBytes(UTF_8);
      text.write(bytes, 0, bytes.length);
      offsets[index + 1] = text.size();
    }
    return new Tensor(Native.tensorCreateStrings(null, shape, offsets, text.toByteArray()));
  }

  /**
   * Creates a tensor of any type but strings.
   *
   * @throws InputException if the elements are wider than a byte, and the buffer's byte order is
   *     not the machine's
   */
  public static Tensor of(ByteBuffer bytes, DataType dtype, long... shape) {
    return Buffers.fromBytes(bytes, dtype, shape);
  }

  /** Creates a float32 tensor. A direct buffer must have the machine's byte order. */
  public static Tensor of(FloatBuffer values, long... shape) {
    return Buffers.fromElements(
        values,
        values.order(),
        DataType.FLOAT32,
        shape,
        target -> target.asFloatBuffer().put(values.duplicate()));
  }

  /** Creates a float64 tensor. A direct buffer must have the machine's byte order. */
  public static Tensor of(DoubleBuffer values, long... shape) {
    return Buffers.fromElements(
        values,
        values.order(),
        DataType.FLOAT64,
        shape,
        target -> target.asDoubleBuffer().put(values.duplicate()));
  }

  /** Creates an int32 tensor. A direct buffer must have the machine's byte order. */
  public static Tensor of(IntBuffer values, long... shape) {
    return Buffers.fromElements(
        values,
        values.order(),
        DataType.INT32,
        shape,
        target -> target.asIntBuffer().put(values.duplicate()));
  }

  /** Creates an int64 tensor. A direct buffer must have the machine's byte order. */
  public static Tensor of(LongBuffer values, long... shape) {
    return Buffers.fromElements(
        values,
        values.order(),
        DataType.INT64,
        shape,
        target -> target.asLongBuffer().put(values.duplicate()));
  }

  /** Creates a tensor of zeros, or of empty strings, in the system's memory. */
  public static Tensor zeros(DataType dtype, long... shape) {
    return new Tensor(Native.tensorCreate(null, dtype, shape));
  }

  /** Creates a tensor of zeros in the memory of {@code allocator}, which may be a GPU's. */
  public static Tensor zeros(Allocator allocator, DataType dtype, long... shape) {
    return new Tensor(Native.tensorCreate(allocator.handle, dtype, shape));
  }

  /**
   * Creates a tensor from {@code offset} of a GPU's allocation of exactly {@code size} bytes, which
   * was exported on the same GPU. The descriptor stays the caller's.
   */
  public static Tensor fromDescriptor(
      Allocator allocator, int descriptor, long size, long offset, DataType dtype, long... shape) {
    return new Tensor(
        Native.tensorImport(allocator.handle, descriptor, size, offset, dtype, shape));
  }

  private static Tensor fromArray(Object array, long size, DataType dtype, long[] shape) {
    Native.load();
    long address = Glue.tensorFromArray(dtype.code, Objects.requireNonNull(shape), array, size);
    return new Tensor(new Handle(HandleKind.TENSOR, address));
  }

  private TensorInfo info() {
    handle.requireOpen();
    TensorInfo known = info;
    if (known == null) {
      known = Native.tensorGetInfo(handle);
      info = known;
    }
    return known;
  }

  /** Returns the type of the elements. */
  public DataType dtype() {
    return info().dtype();
  }

  /** Returns the dimensions. */
  public long[] shape() {
    return info().shape();
  }

  /** Returns the number of elements. */
  public long count() {
    return info().count();
  }

  /** Returns the bytes that the elements take; 0 for strings. */
  public long byteSize() {
    return info().size();
  }

  /** Returns the name of the device that holds it. */
  public String device() {
    return info().device();
  }

  /** Returns whether writing to it is refused, as it is for one over a read-only buffer. */
  public boolean isReadOnly() {
    return info().readOnly();
  }

  /** Copies out the elements of a float32 tensor. */
  public float[] toFloatArray() {
    return copyTo(new float[lengthAs(DataType.FLOAT32)]);
  }

  /** Copies out the elements of a float64 tensor. */
  public double[] toDoubleArray() {
    return copyTo(new double[lengthAs(DataType.FLOAT64)]);
  }

  /** Copies out the elements of an int32 or uint32 tensor. */
  public int[] toIntArray() {
    return copyTo(new int[lengthAs(DataType.INT32, DataType.UINT32)]);
  }

  /** Copies out the elements of an int64 or uint64 tensor. */
  public long[] toLongArray() {
    return copyTo(new long[lengthAs(DataType.INT64, DataType.UINT64)]);
  }

  /** Copies out the elements of a bool tensor. */
  public boolean[] toBooleanArray() {
    return copyTo(new boolean[lengthAs(DataType.BOOL)]);
  }

  /** Copies out the bits of the elements of a 16-bit type. */
  public short[] toShortArray() {
    int length = lengthAs(DataType.INT16, DataType.UINT16, DataType.FLOAT16, DataType.BFLOAT16);
    return copyTo(new short[length]);
  }

  /** Copies out the bytes of any type but strings, in the machine's order. */
  public byte[] toByteArray() {
    return copyTo(new byte[Buffers.arrayLength(byteSize())]);
  }

  /** Copies out the elements of a tensor of strings. */
  public String[] toStringArray() {
    String[] texts = new String[lengthAs(DataType.STRING)];
    Arrays.setAll(texts, index -> Utf8.decode(Native.tensorGetString(handle, index)));
    return texts;
  }

  private int lengthAs(DataType... accepted) {
    if (!Arrays.asList(accepted).contains(dtype())) {
      String expected = Native.dtypeGetName(accepted[0]);
      throw new ArgumentException("cannot read " + this + " as " + expected + "; see its dtype()");
    }
    return Buffers.arrayLength(count());
  }

  private <T> T copyTo(T array) {
    long size = byteSize();
    read(address -> Glue.copyToArray(array, address, size));
    return array;
  }

  /** Lends the address of the elements, or of a copy of them if they are on a GPU. */
  void read(LongConsumer reader) {
    if (device().equals(Device.CPU)) {
      access(false, reader);
      return;
    }
    try (Tensor copy = new Tensor(Native.tensorClone(handle, null))) {
      copy.access(false, reader);
    }
  }

  /** Lends the address of a tensor on the CPU, which no other thread can free meanwhile. */
  void access(boolean writable, LongConsumer user) {
    Handle.use(handle, tensor -> user.accept(addressOnHost(writable)));
  }

  /** An address in host memory outlasts its mapping. */
  long addressOnHost(boolean writable) {
    long address = Native.tensorMap(handle, writable);
    Native.tensorUnmap(handle);
    return address;
  }

  /**
   * Returns a direct buffer over the memory of a tensor on the CPU, in the machine's byte order.
   *
   * <p>It stays valid after {@link #close}, so the memory is freed only once the buffer has been
   * collected. In a loop, bind an output to a buffer of your own instead.
   */
  public ByteBuffer buffer() {
    if (!device().equals(Device.CPU)) {
      throw new ArgumentException(this + " has no buffer; copy it with to(\"cpu\") first");
    }
    ByteBuffer view = Buffers.at(addressOnHost(false), byteSize());
    Handle memory = Native.valueFromTensor(handle);
    SafetyNet.watch(view, memory::close);
    return isReadOnly() ? view.asReadOnlyBuffer().order(view.order()) : view;
  }

  /** Returns a copy on the device of this name. */
  public Tensor to(String device) {
    try (Device opened = Device.open(device)) {
      return to(opened);
    }
  }

  /** Returns a copy on {@code device}. */
  public Tensor to(Device device) {
    try (Allocator allocator = Allocator.create(device, 0)) {
      return to(allocator);
    }
  }

  /** Returns a copy in the memory of {@code allocator}. */
  public Tensor to(Allocator allocator) {
    return new Tensor(Native.tensorClone(handle, allocator.handle));
  }

  /**
   * Overwrites the elements with those of {@code source}, which has the same type and shape, may be
   * on any device, and does not overlap this tensor. Returns the way that they took.
   */
  public CopyRoute copyFrom(Tensor source) {
    return Native.tensorCopy(source.handle, handle);
  }

  @Override
  void bindTo(Handle run, int input) {
    Native.runBindInput(run, input, handle);
  }

  @Override
  public String toString() {
    return handle.isOpen() ? new TensorSpec(dtype(), shape()) + " on " + device() : "closed tensor";
  }
}
