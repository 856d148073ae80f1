package dev.ferrule;

/** A wait has expired. Users see that as a result, not as an exception. */
final class TimedOutException extends FerruleException {
  private static final long serialVersionUID = 1;

  TimedOutException(String message) {
    super(message);
  }
}
