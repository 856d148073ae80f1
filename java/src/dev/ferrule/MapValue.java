package dev.ferrule;

/** A map from integers or strings, held as two tensors of rank 1. */
public final class MapValue extends Value {
  MapValue(Handle handle) {
    super(handle);
  }

  /** Creates a map that shares the memory of two tensors of one length. They may then be closed. */
  public static MapValue of(Tensor keys, Tensor values) {
    return new MapValue(Native.valueCreateMap(null, keys.handle, values.handle));
  }

  /** Returns the keys, which the caller closes. */
  public Tensor keys() {
    ValueGetMapResults parts = Native.valueGetMap(handle);
    parts.values().close();
    return new Tensor(parts.keys());
  }

  /** Returns the values in the order of the keys. The caller closes them. */
  public Tensor values() {
    ValueGetMapResults parts = Native.valueGetMap(handle);
    parts.keys().close();
    return new Tensor(parts.values());
  }
}
