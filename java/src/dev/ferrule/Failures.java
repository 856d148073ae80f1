package dev.ferrule;

import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** Turns native failures into exceptions, and what a callback throws into a native failure. */
@UsedByNative
final class Failures {
  private static final int LONGEST_TEXT = 300;
  private static final int MOST_WAITING = 16;
  // What callbacks threw. A failure may be collected on another thread, or never.
  private static final Deque<Throwable> WAITING = new ArrayDeque<>();

  private Failures() {}

  static int raise(Throwable thrown, Status usual) {
    synchronized (WAITING) {
      WAITING.addFirst(thrown);
      if (WAITING.size() > MOST_WAITING) {
        WAITING.removeLast();
      }
    }
    Status status = thrown instanceof InputException ? Status.INVALID_INPUT : usual;
    return Glue.raise(status.code, Utf8.terminated(textOf(thrown), "a message"));
  }

  private static String textOf(Throwable thrown) {
    String text = thrown.toString().replace('\0', '?');
    int length = Math.min(text.codePointCount(0, text.length()), LONGEST_TEXT);
    return text.substring(0, text.offsetByCodePoints(0, length));
  }

  private static @Nullable Throwable takeCause(String message) {
    synchronized (WAITING) {
      for (Throwable thrown : WAITING) {
        if (message.endsWith(textOf(thrown))) {
          WAITING.remove(thrown);
          return thrown;
        }
      }
    }
    return null;
  }

  @UsedByNative
  static Throwable exceptionFor(int status, byte[] text, ShortageInfo shortage) {
    String message = Utf8.decode(text);
    return create(Status.of(status), message, shortage).initCause(takeCause(message));
  }

  private static FerruleException create(Status status, String message, ShortageInfo shortage) {
    switch (status) {
      case INVALID_ARGUMENT:
        return new ArgumentException(message);
      case INVALID_MODEL:
        return new ModelException(message);
      case UNSUPPORTED:
        return new UnsupportedException(message);
      case INVALID_INPUT:
        return new InputException(message);
      case OUT_OF_MEMORY:
        return new OutOfMemoryException(message, shortage);
      case DEVICE_FAILED:
        return new DeviceException(message);
      case CANCELLED:
        return new CancelledException(message);
      case FILE_FAILED:
        return new FileException(message);
      case TIMED_OUT:
        return new TimedOutException(message);
      case OPERATOR_FAILED:
        return new OperatorException(message);
      default:
        return new FerruleException(message);
    }
  }
}
