package dev.ferrule;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The results of one run, in the model's order or in the one asked for. They outlive the session.
 * Closing this closes each of them that has not been taken.
 */
public final class Outputs implements AutoCloseable {
  private final List<String> names;
  private final @Nullable Value[] values;

  Outputs(String[] names, @Nullable Value[] values) {
    this.names = Arrays.asList(names);
    this.values = values;
  }

  /** Returns the names of the outputs. */
  public List<String> names() {
    return Collections.unmodifiableList(names);
  }

  /** Returns an output that is a tensor. */
  public Tensor get(String name) {
    return get(indexOf(name));
  }

  /** Returns the tensor at an index of {@link #names}. */
  public Tensor get(int index) {
    Value value = valueAt(index);
    if (!(value instanceof Tensor)) {
      throw new ArgumentException("output \"" + names.get(index) + "\" is no tensor; use value()");
    }
    return (Tensor) value;
  }

  /** Returns an output of any kind. */
  public Value value(String name) {
    return valueAt(indexOf(name));
  }

  /** Hands a tensor over to the caller, who closes it. It is then no longer here. */
  public Tensor take(String name) {
    Tensor tensor = get(name);
    values[indexOf(name)] = null;
    return tensor;
  }

  private int indexOf(String name) {
    int index = names.indexOf(name);
    if (index < 0) {
      throw new InputException("there is no output \"" + name + "\"; the run gave " + names);
    }
    return index;
  }

  private Value valueAt(int index) {
    Value value = values[index];
    if (value == null) {
      throw new ArgumentException("output \"" + names.get(index) + "\" has been taken");
    }
    return value;
  }

  @Override
  public void close() {
    for (Value value : values) {
      if (value != null) {
        value.close();
      }
    }
  }

  @Override
  public String toString() {
    return "Outputs" + names;
  }
}
