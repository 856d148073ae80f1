package dev.ferrule;

/**
 * What a run takes or gives: nearly always a {@link Tensor}, else a {@link SequenceValue}, a {@link
 * MapValue} or an {@link EmptyValue}.
 */
public abstract class Value implements AutoCloseable {
  // A tensor's is a native tensor, and any other's a native value.
  final Handle handle;

  Value(Handle handle) {
    this.handle = handle;
  }

  /** Takes over a native value. */
  static Value adopt(Handle value) {
    switch (Native.valueGetKind(value)) {
      case TENSOR:
        try {
          return new Tensor(Native.valueGetTensor(value));
        } finally {
          value.close();
        }
      case MAP:
        return new MapValue(value);
      case NOTHING:
        return new EmptyValue(value);
      default:
        return new SequenceValue(value);
    }
  }

  void bindTo(Handle run, int input) {
    Native.runBindInputValue(run, input, handle);
  }

  /** Lets go of the value. Its memory is freed once no run has it bound. */
  @Override
  public void close() {
    handle.close();
  }
}
