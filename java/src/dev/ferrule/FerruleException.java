package dev.ferrule;

/** The base of Ferrule's exceptions. After any of them, the session still works. */
public class FerruleException extends RuntimeException {
  private static final long serialVersionUID = 1;

  FerruleException(String message) {
    super(message);
  }
}
