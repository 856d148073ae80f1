package dev.ferrule;

import java.util.ArrayList;
import java.util.List;

/** A sequence of tensors, or of maps. It shares the memory of its items, which may be closed. */
public final class SequenceValue extends Value {
  SequenceValue(Handle handle) {
    super(handle);
  }

  /** Creates a sequence of tensors whose elements are of {@code dtype}. */
  public static SequenceValue ofTensors(DataType dtype, List<Tensor> tensors) {
    List<Handle> items = new ArrayList<>();
    try {
      for (Tensor tensor : tensors) {
        items.add(Native.valueFromTensor(tensor.handle));
      }
      return create(ValueKind.SEQUENCE, dtype, items.toArray(new Handle[0]));
    } finally {
      items.forEach(Handle::close);
    }
  }

  /** Creates a sequence of maps whose values are of {@code dtype}. */
  public static SequenceValue ofMaps(DataType dtype, List<MapValue> maps) {
    Handle[] items = maps.stream().map(map -> map.handle).toArray(Handle[]::new);
    return create(ValueKind.MAP_SEQUENCE, dtype, items);
  }

  private static SequenceValue create(ValueKind kind, DataType dtype, Handle[] items) {
    return new SequenceValue(Native.valueCreateSequence(null, kind, dtype, items));
  }

  /** Returns the number of items. */
  public long size() {
    return Native.valueGetItemCount(handle);
  }

  /** Returns a {@link Tensor} or a {@link MapValue}, which the caller closes. */
  public Value get(long index) {
    return adopt(Native.valueGetItem(handle, index));
  }
}
