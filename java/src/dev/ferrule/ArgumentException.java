package dev.ferrule;

/** An option is wrong, or a call came at the wrong time, such as after {@code close()}. */
public final class ArgumentException extends FerruleException {
  private static final long serialVersionUID = 1;

  ArgumentException(String message) {
    super(message);
  }
}
