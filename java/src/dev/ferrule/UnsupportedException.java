package dev.ferrule;

/** The model needs operators, types or settings that are not there. */
public final class UnsupportedException extends ModelException {
  private static final long serialVersionUID = 1;

  UnsupportedException(String message) {
    super(message);
  }
}
