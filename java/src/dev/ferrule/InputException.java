package dev.ferrule;

/** A name, type, shape or value does not fit the model. */
public final class InputException extends FerruleException {
  private static final long serialVersionUID = 1;

  /** For a custom operator to refuse its inputs with. */
  public InputException(String message) {
    super(message);
  }
}
