package dev.ferrule;

import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The model is damaged or contradicts itself. Its subclasses stand for other faults of a model. */
public class ModelException extends FerruleException {
  private static final long serialVersionUID = 1;

  transient @Nullable List<Problem> problems;

  ModelException(String message) {
    super(message);
  }

  /** Returns the nodes at fault, also those that the message had no room for. May be empty. */
  public List<Problem> problems() {
    return problems == null ? Collections.emptyList() : problems;
  }
}
