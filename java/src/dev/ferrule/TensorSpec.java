package dev.ferrule;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The type and shape of a tensor, as far as they are known. */
public final class TensorSpec {
  private final DataType dtype;
  private final long @Nullable [] shape;

  /** A negative size is unknown, and so is the rank if {@code shape} is null. */
  public TensorSpec(DataType dtype, long @Nullable ... shape) {
    this.dtype = dtype;
    this.shape = shape == null ? null : shape.clone();
  }

  /** Returns the type of the elements. */
  public DataType dtype() {
    return dtype;
  }

  /** Returns the dimensions, negative where they are unknown, or null for an unknown rank. */
  public long @Nullable [] shape() {
    return shape == null ? null : shape.clone();
  }

  /** Returns a text such as "float32[?,3]". */
  @Override
  public String toString() {
    String name = Native.dtypeGetName(dtype);
    if (shape == null) {
      return name;
    }
    return Arrays.stream(shape)
        .mapToObj(size -> size < 0 ? "?" : Long.toString(size))
        .collect(Collectors.joining(",", name + "[", "]"));
  }
}
