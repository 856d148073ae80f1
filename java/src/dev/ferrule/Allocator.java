package dev.ferrule;

import java.util.Objects;

/**
 * A pool of one device's memory, which sessions may share. Thread-safe. Limits are in bytes, and 0
 * is no limit. At its limit it gives up cached blocks, then what sessions can rebuild, and only
 * then fails.
 */
public final class Allocator implements AutoCloseable {
  final Handle handle;

  Allocator(Handle handle) {
    this.handle = handle;
  }

  /** Creates an allocator for the CPU. */
  public static Allocator create(long limit) {
    return new Allocator(Native.allocatorCreate(null, limit));
  }

  /** Creates an allocator for {@code device}. */
  public static Allocator create(Device device, long limit) {
    return new Allocator(Native.allocatorCreate(device.handle, limit));
  }

  /** Creates an allocator for the CPU that takes its memory from {@code source}. */
  public static Allocator create(MemorySource source, long limit) {
    Native.load();
    long address =
        Glue.createAllocator(Objects.requireNonNull(source), Glue.unsigned(limit, "limit"));
    return new Allocator(new Handle(HandleKind.ALLOCATOR, address));
  }

  /**
   * Changes the limit at any time, evicting as needed.
   *
   * @throws OutOfMemoryException if more than that stays in use; the old limit then holds
   */
  public void setLimit(long limit) {
    Native.allocatorSetLimit(handle, limit);
  }

  /** Returns the statistics of this moment, the limit among them. */
  public MemoryStats stats() {
    return Native.allocatorGetStats(handle);
  }

  /** Returns what is used for one purpose. */
  public MemoryUsage usage(MemoryPurpose purpose) {
    return Native.allocatorGetUsage(handle, purpose);
  }

  /** Gives back all cached blocks, and all that its sessions can rebuild and are not using. */
  public void trim() {
    Native.allocatorTrim(handle);
  }

  /** Lowers every peak to what is in use now. */
  public void resetPeak() {
    Native.allocatorResetPeak(handle);
  }

  /** Lets go of the allocator. What it has allocated stays valid. */
  @Override
  public void close() {
    handle.close();
  }
}
