package dev.ferrule;

/** A custom operator failed. What a Java operator threw is the cause. */
public final class OperatorException extends FerruleException {
  private static final long serialVersionUID = 1;

  OperatorException(String message) {
    super(message);
  }
}
