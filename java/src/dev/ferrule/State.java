package dev.ferrule;

import java.util.List;

/**
 * What one stream carries from run to run, such as a KV cache; {@link Session#createState()} makes
 * one. It serves one run at a time, and a run that fails or is cancelled leaves it as it was.
 */
public final class State implements AutoCloseable {
  final Handle handle;
  private final List<String> names;

  State(Handle handle, List<String> names) {
    this.handle = handle;
    this.names = names;
  }

  /** Returns the names of the inputs that it feeds. */
  public List<String> names() {
    return names;
  }

  /** Returns the positions in its caches, such as the tokens so far; 0 if nothing in it grows. */
  public long length() {
    return Native.stateGetLength(handle);
  }

  /** Returns a copy, on the CPU, of the value that will feed an input. The caller closes it. */
  public Tensor get(String input) {
    return new Tensor(Native.stateGetValue(handle, input));
  }

  /** Replaces the value that will feed an input by a copy of {@code value}. */
  public void set(String input, Tensor value) {
    Native.stateSetValue(handle, input, value.handle);
  }

  /** Keeps the first {@code length} positions. Each of its values must be a cache. */
  public void truncate(long length) {
    Native.stateTruncate(handle, length);
  }

  /** Makes it as it was when created. It keeps its memory. */
  public void reset() {
    Native.stateReset(handle);
  }

  /** Returns a state with the same values, which then goes its own way. */
  public State copy() {
    return new State(Native.stateCopy(handle), names);
  }

  /** Frees its memory, once no run has it bound. */
  @Override
  public void close() {
    handle.close();
  }
}
