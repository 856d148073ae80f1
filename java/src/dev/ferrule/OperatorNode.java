package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * One use of an {@link Operator} in a model. Operands are copied, since a tensor that the operator
 * keeps must outlive the run's memory. Each {@code call} is a native fer_op_call.
 */
final class OperatorNode {
  private final Operator operator;
  private final Attributes attributes;

  OperatorNode(Operator operator, long call) {
    this.operator = operator;
    this.attributes = new Attributes(call);
  }

  void shape(long call) {
    long inputCount = Native.opCallGetInfo(call).inputCount();
    List<TensorSpec> inputs = Lists.of(inputCount, at -> specOf(Native.opCallGetInput(call, at)));
    List<? extends @Nullable TensorSpec> outputs = operator.shapes(inputs, attributes);
    long count = Math.min(outputs.size(), Native.opCallGetInfo(call).outputCount());
    for (int index = 0; index < count; index++) {
      TensorSpec output = outputs.get(index);
      if (output != null) {
        Native.opCallSetOutput(call, index, output.dtype(), output.shape());
      }
    }
  }

  void run(long call) throws Exception {
    OpCallInfo info = Native.opCallGetInfo(call);
    List<Tensor> inputs = Lists.of(info.inputCount(), index -> input(call, index));
    List<? extends @Nullable Tensor> outputs = Collections.emptyList();
    try {
      outputs = Objects.requireNonNull(operator.compute(inputs, attributes), "compute gave null");
      for (int index = 0; index < info.outputCount(); index++) {
        if (!isOmitted(Native.opCallGetOutput(call, index))) {
          writeOutput(call, index, index < outputs.size() ? outputs.get(index) : null);
        }
      }
    } finally {
      inputs.stream().filter(Objects::nonNull).forEach(Tensor::close);
      outputs.stream().filter(Objects::nonNull).forEach(Tensor::close);
    }
  }

  private static boolean isOmitted(OperandInfo operand) {
    return operand.dtype() == DataType.UNKNOWN;
  }

  private static @Nullable TensorSpec specOf(OperandInfo operand) {
    return isOmitted(operand) ? null : new TensorSpec(operand.dtype(), operand.shape());
  }

  private static @Nullable Tensor input(long call, long index) {
    OperandInfo operand = Native.opCallGetInput(call, index);
    return isOmitted(operand)
        ? null
        : copyOf(operand, at -> Utf8.decode(Native.opCallGetInputString(call, index, at)));
  }

  static Tensor copyOf(OperandInfo operand, IntFunction<String> text) {
    if (operand.dtype() == DataType.STRING) {
      String[] texts = new String[Buffers.arrayLength(operand.count())];
      Arrays.setAll(texts, text);
      return Tensor.of(texts, operand.shape());
    }
    Tensor copy = Tensor.zeros(operand.dtype(), operand.shape());
    copy.access(true, address -> Glue.copy(address, operand.data(), operand.size()));
    return copy;
  }

  private void writeOutput(long call, int index, @Nullable Tensor result) {
    if (result == null) {
      throw new ArgumentException("compute gave nothing for output " + index);
    }
    if (operator.isDynamic()) {
      Native.opCallSetOutput(call, index, result.dtype(), result.shape());
    }
    OperandInfo output = Native.opCallGetOutput(call, index);
    if (output.dtype() != result.dtype() || !Arrays.equals(output.shape(), result.shape())) {
      throw new ArgumentException(
          "output " + index + " is " + result + ", but shapes() gave " + specOf(output));
    }
    if (output.dtype() != DataType.STRING) {
      result.read(address -> Glue.copy(output.data(), address, output.size()));
      return;
    }
    String[] texts = result.toStringArray();
    for (int position = 0; position < texts.length; position++) {
      Native.opCallSetOutputString(call, index, position, texts[position].getBytes(UTF_8));
    }
  }
}
