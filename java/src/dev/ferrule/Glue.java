package dev.ferrule;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The native methods that are written by hand, in java/native. They trust their arguments. Loading
 * the library registers them, so a caller that has no handle yet calls {@code Native.load()} first.
 */
@UsedByNative
final class Glue {
  private Glue() {}

  static long unsigned(long value, String what) {
    if (value < 0) {
      throw new ArgumentException(what + " must not be negative, got " + value);
    }
    return value;
  }

  /** Copies {@code size} bytes from an array of any primitive type. */
  static native long tensorFromArray(int dtype, long[] shape, Object array, long size);

  /** Keeps {@code owner} reachable for as long as the tensor lives. */
  static native long tensorWrap(
      int dtype, long[] shape, Object owner, long address, long size, boolean readOnly);

  /** Uses the bytes in place and keeps their {@code owner}. If that is null, it copies them. */
  static native long modelAt(@Nullable Object owner, long address, long size, long options);

  static native long addressOf(Buffer direct);

  static native ByteBuffer bufferAt(long address, int size);

  static native void copy(long to, long from, long size);

  static native void copyToArray(Object array, long from, long size);

  static native void copyFromArray(long to, byte[] array, int size);

  static native long createAllocator(Object source, long limit);

  static native void setDataReader(long options, Object reader);

  static native void submit(long run, Object done);

  static native void addOperator(
      long registry, byte[] domain, byte[] name, boolean dynamic, Object operator);

  static native long adoptVulkanDevice(
      long getInstanceProcAddr,
      long instance,
      long physicalDevice,
      long device,
      int queueFamily,
      long queue,
      byte[] enabled,
      Object lock);

  /** Makes a text that ends in a NUL this thread's failure, and returns {@code status}. */
  static native int raise(int status, byte[] message);
}
