package dev.ferrule;

import java.util.Locale;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** One reference to a native object. It is released once it is closed and no call is using it. */
final class Handle implements AutoCloseable {
  private static final int OPEN = 1;
  private static final int ONE_CALL = 2;

  private final HandleKind kind;
  private final long address;
  // The safety net watches this counter, which a call touches last, so it outlives every call.
  private final AtomicInteger state = new AtomicInteger(OPEN);
  private final SafetyNet release;

  Handle(HandleKind kind, long address) {
    this.kind = kind;
    this.address = address;
    this.release = SafetyNet.watch(state, () -> kind.release(address));
  }

  /** Returns the address, which is valid until the matching {@link #leave}; 0 for null. */
  static long enter(@Nullable Handle handle) {
    if (handle == null) {
      return 0;
    }
    int seen;
    do {
      seen = handle.state.get();
      handle.requireOpen(seen);
    } while (!handle.state.compareAndSet(seen, seen + ONE_CALL));
    return handle.address;
  }

  static void leave(@Nullable Handle handle) {
    if (handle != null && handle.state.addAndGet(-ONE_CALL) == 0) {
      handle.release.clean();
    }
  }

  /** Lends the address for the length of a call. */
  static void use(Handle handle, LongConsumer call) {
    long address = enter(handle);
    try {
      call.accept(address);
    } finally {
      leave(handle);
    }
  }

  static long[] enter(Handle[] handles) {
    long[] addresses = new long[handles.length];
    for (int index = 0; index < handles.length; index++) {
      try {
        addresses[index] = enter(handles[index]);
      } catch (ArgumentException closed) {
        leave(handles, index);
        throw closed;
      }
    }
    return addresses;
  }

  static void leave(Handle[] handles) {
    leave(handles, handles.length);
  }

  private static void leave(Handle[] handles, int count) {
    for (int index = 0; index < count; index++) {
      leave(handles[index]);
    }
  }

  boolean isOpen() {
    return (state.get() & OPEN) != 0;
  }

  void requireOpen() {
    requireOpen(state.get());
  }

  private void requireOpen(int seen) {
    if ((seen & OPEN) == 0) {
      String noun = kind.name().toLowerCase(Locale.ROOT).replace('_', ' ');
      throw new ArgumentException("the " + noun + " is closed");
    }
  }

  @Override
  public void close() {
    if (state.getAndUpdate(seen -> seen & ~OPEN) == OPEN) {
      release.clean();
    }
  }
}
