package dev.ferrule;

/** A limit or the system refused native memory. The figures are in bytes. */
public final class OutOfMemoryException extends FerruleException {
  private static final long serialVersionUID = 1;

  private final long requested;
  private final long limit;
  private final long needed;
  private final String purpose;

  OutOfMemoryException(String message, ShortageInfo shortage) {
    super(message);
    requested = shortage.requested();
    limit = shortage.limit();
    needed = shortage.needed();
    purpose = shortage.purpose() == null ? "" : shortage.purpose();
  }

  /** Returns what was asked for. */
  public long requested() {
    return requested;
  }

  /** Returns the limit that refused it, or 0 if the system did. */
  public long limit() {
    return limit;
  }

  /** Returns the least limit known to be needed. */
  public long needed() {
    return needed;
  }

  /** Returns what the memory was for. */
  public String purpose() {
    return purpose;
  }
}
