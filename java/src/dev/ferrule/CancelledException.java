package dev.ferrule;

/** The run was cancelled. */
public final class CancelledException extends FerruleException {
  private static final long serialVersionUID = 1;

  CancelledException(String message) {
    super(message);
  }
}
