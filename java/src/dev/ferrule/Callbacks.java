package dev.ferrule;

import java.util.concurrent.locks.Lock;
import org.jspecify.annotations.Nullable;

/** What java/native/callbacks.c calls. Whatever is thrown here becomes the thread's failure. */
@UsedByNative
final class Callbacks {
  private interface Step {
    void take() throws Exception;
  }

  private Callbacks() {}

  private static long statusOf(Step step, Status failure) {
    try {
      step.take();
      return Status.OK.code;
    } catch (Throwable thrown) {
      return Failures.raise(thrown, failure);
    }
  }

  /** The glue takes an exception for a refusal. */
  @UsedByNative
  static long onAllocate(Object source, long size, long alignment) {
    return ((MemorySource) source).allocate(size, alignment);
  }

  @UsedByNative
  static long onFree(Object source, long address, long size) {
    ((MemorySource) source).free(address, size);
    return 0;
  }

  @UsedByNative
  static long onRead(Object data, byte[] location, long offset, long address, long size) {
    Step read = () -> ((ExternalData) data).read(Utf8.decode(location), offset, address, size);
    return statusOf(read, Status.FILE_FAILED);
  }

  @UsedByNative
  static long onDone(Object action) {
    ((Runnable) action).run();
    return 0;
  }

  @UsedByNative
  static long onLock(Object lock, boolean take) {
    if (take) {
      ((Lock) lock).lock();
    } else {
      ((Lock) lock).unlock();
    }
    return 0;
  }

  @UsedByNative
  static long onShape(Object operator, long call) {
    Step shape = () -> new OperatorNode((Operator) operator, call).shape(call);
    return statusOf(shape, Status.OPERATOR_FAILED);
  }

  @UsedByNative
  static @Nullable Object onCreate(Object operator, long call) {
    try {
      return new OperatorNode((Operator) operator, call);
    } catch (Throwable thrown) {
      Failures.raise(thrown, Status.OPERATOR_FAILED);
      return null;
    }
  }

  @UsedByNative
  static long onRun(Object node, long call) {
    return statusOf(() -> ((OperatorNode) node).run(call), Status.OPERATOR_FAILED);
  }
}
