package dev.ferrule;

import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The attributes of a node of a custom operator. One that is absent is an empty array. */
public final class Attributes {
  // Each is a long[], a double[], a String[], a Tensor, or the AttributeType of any other.
  private final Map<String, Object> values = new LinkedHashMap<>();

  Attributes(long call) {
    long count = Native.opCallGetInfo(call).attributeCount();
    Lists.of(count, index -> Native.opCallGetAttribute(call, index))
        .forEach(attribute -> values.put(attribute.name(), read(call, attribute)));
  }

  private static Object read(long call, AttributeInfo attribute) {
    String name = attribute.name();
    IntStream positions = IntStream.range(0, Buffers.arrayLength(attribute.count()));
    IntFunction<String> text = at -> Utf8.decode(Native.opCallGetString(call, name, at));
    switch (attribute.type()) {
      case INT:
      case INTS:
        return positions.mapToLong(at -> Native.opCallGetInteger(call, name, at, 0)).toArray();
      case FLOAT:
      case FLOATS:
        return positions.mapToDouble(at -> Native.opCallGetFloat(call, name, at, 0)).toArray();
      case STRING:
      case STRINGS:
        return positions.mapToObj(text).toArray(String[]::new);
      case TENSOR:
        return OperatorNode.copyOf(Native.opCallGetTensor(call, name), text);
      default:
        return attribute.type();
    }
  }

  /** Returns the names of those that the node has. */
  public Set<String> names() {
    return Collections.unmodifiableSet(values.keySet());
  }

  /** Returns an integer, or {@code fallback} if it is absent. */
  public long getLong(String name, long fallback) {
    return Arrays.stream(getLongs(name)).findFirst().orElse(fallback);
  }

  /** Returns a float, or {@code fallback} if it is absent. */
  public double getDouble(String name, double fallback) {
    return Arrays.stream(getDoubles(name)).findFirst().orElse(fallback);
  }

  /** Returns a string, or {@code fallback} if it is absent. */
  public String getString(String name, String fallback) {
    return Arrays.stream(getStrings(name)).findFirst().orElse(fallback);
  }

  /** Returns a list of integers. */
  public long[] getLongs(String name) {
    return as(long[].class, name, values.getOrDefault(name, new long[0])).clone();
  }

  /** Returns a list of floats. */
  public double[] getDoubles(String name) {
    return as(double[].class, name, values.getOrDefault(name, new double[0])).clone();
  }

  /** Returns a list of strings. */
  public String[] getStrings(String name) {
    return as(String[].class, name, values.getOrDefault(name, new String[0])).clone();
  }

  /** Returns a copy of a tensor that the node has. The caller closes it. */
  public Tensor getTensor(String name) {
    return new Tensor(Native.tensorClone(as(Tensor.class, name, values.get(name)).handle, null));
  }

  private static <T> T as(Class<T> type, String name, Object value) {
    if (!type.isInstance(value)) {
      throw new ArgumentException(
          "the node has no attribute \"" + name + "\" of the type " + type.getSimpleName());
    }
    return type.cast(value);
  }
}
