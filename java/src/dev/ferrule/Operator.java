package dev.ferrule;

import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A custom operator, which runs on the CPU and may be called from many threads at once. In each
 * list, null stands for an input or output that the node omits. What a method throws becomes the
 * cause of an {@link OperatorException}.
 */
@FunctionalInterface
public interface Operator {
  /** Returns the outputs of one node. Ferrule closes them, and the inputs, which are copies. */
  List<? extends @Nullable Tensor> compute(List<@Nullable Tensor> inputs, Attributes attributes)
      throws Exception;

  /**
   * Returns the types and shapes of the outputs. While a model loads, sizes may be unknown. By
   * default there is one output, which is like the first input.
   */
  default List<? extends @Nullable TensorSpec> shapes(
      List<@Nullable TensorSpec> inputs, Attributes attributes) {
    return Collections.singletonList(inputs.get(0));
  }

  /** Returns whether output sizes depend on data, so that {@link #shapes} leaves them unknown. */
  default boolean isDynamic() {
    return false;
  }
}
