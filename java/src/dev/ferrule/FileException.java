package dev.ferrule;

import java.io.IOException;

/** The model's file, or that of its external data, could not be opened or read. */
public final class FileException extends ModelException {
  private static final long serialVersionUID = 1;

  FileException(String message) {
    super(message);
  }

  /** Says what could not be done, and adds the reason. */
  public FileException(String problem, IOException cause) {
    super(problem + ": " + cause);
    initCause(cause);
  }
}
