package dev.ferrule;

/** An optional with nothing in it. One that is not empty is simply its content. */
public final class EmptyValue extends Value {
  EmptyValue(Handle handle) {
    super(handle);
  }

  /** Creates an empty optional. */
  public static EmptyValue create() {
    return new EmptyValue(Native.valueCreateNothing(null));
  }
}
