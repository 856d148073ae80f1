package dev.ferrule;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.function.Consumer;

/** Makes tensors of what remains in buffers, without moving their positions. */
final class Buffers {
  private Buffers() {}

  /** Views native memory. The caller keeps that valid for as long as the view is in use. */
  static ByteBuffer at(long address, long size) {
    ByteBuffer view =
        size == 0 ? ByteBuffer.allocateDirect(0) : Glue.bufferAt(address, arrayLength(size));
    return view.order(ByteOrder.nativeOrder());
  }

  static int arrayLength(long count) {
    if (count > Integer.MAX_VALUE) {
      throw new ArgumentException(count + " items are too many for a Java array or buffer");
    }
    return (int) count;
  }

  static Tensor fromBytes(ByteBuffer buffer, DataType dtype, long[] shape) {
    if (Native.dtypeGetBits(dtype) > Byte.SIZE) {
      requireNativeOrder(buffer.order());
    }
    return buffer.isDirect()
        ? share(buffer, 1, dtype, shape)
        : copy(buffer.remaining(), dtype, shape, target -> target.put(buffer.duplicate()));
  }

  /** For a buffer of elements of {@code dtype}. {@code put} copies them to where it is told. */
  static Tensor fromElements(
      Buffer buffer, ByteOrder order, DataType dtype, long[] shape, Consumer<ByteBuffer> put) {
    long itemSize = Native.dtypeGetBits(dtype) / Byte.SIZE;
    if (!buffer.isDirect()) {
      return copy(buffer.remaining() * itemSize, dtype, shape, put);
    }
    requireNativeOrder(order);
    return share(buffer, itemSize, dtype, shape);
  }

  private static void requireNativeOrder(ByteOrder order) {
    if (order != ByteOrder.nativeOrder()) {
      throw new InputException(
          "the buffer's byte order is "
              + order
              + ", and this machine's is "
              + ByteOrder.nativeOrder()
              + "; call order(ByteOrder.nativeOrder()) on the ByteBuffer before filling it");
    }
  }

  private static Tensor share(Buffer buffer, long itemSize, DataType dtype, long[] shape) {
    long size = buffer.remaining() * itemSize;
    long address = Glue.addressOf(buffer) + buffer.position() * itemSize;
    requireSize(size, dtype, shape);
    long tensor = Glue.tensorWrap(dtype.code, shape, buffer, address, size, buffer.isReadOnly());
    return new Tensor(new Handle(HandleKind.TENSOR, tensor));
  }

  private static Tensor copy(long size, DataType dtype, long[] shape, Consumer<ByteBuffer> put) {
    requireSize(size, dtype, shape);
    Tensor tensor = Tensor.zeros(dtype, shape);
    tensor.access(true, address -> put.accept(at(address, size)));
    return tensor;
  }

  /** Counts in doubles, which cannot overflow and are exact for any size that a buffer has. */
  private static void requireSize(long size, DataType dtype, long[] shape) {
    double count = 1;
    for (long dimension : shape) {
      count *= dimension;
    }
    long needed = (long) Math.ceil(count * Native.dtypeGetBits(dtype) / Byte.SIZE);
    if (needed != size) {
      throw new InputException(
          new TensorSpec(dtype, shape)
              + " takes "
              + needed
              + " bytes, but the buffer has "
              + size
              + " between its position and its limit");
    }
  }
}
