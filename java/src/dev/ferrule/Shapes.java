package dev.ferrule;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Shapes for a model's dynamic inputs, as bounds or for an estimate. For one thread at a time. */
public final class Shapes {
  private final Map<String, long[]> inputs = new LinkedHashMap<>();
  private final Map<String, Long> dimensions = new LinkedHashMap<>();

  /** Starts with no shape. */
  public Shapes() {}

  /** Sets the shape of one input. */
  public Shapes input(String name, long... shape) {
    inputs.put(name, shape.clone());
    return this;
  }

  /** Sets the size of a dimension by the file's name for it, such as "batch", in all inputs. */
  public Shapes dimension(String name, long size) {
    dimensions.put(name, Glue.unsigned(size, name));
    return this;
  }

  Handle toNative(List<Port> ports) {
    dimensions.keySet().forEach(name -> requireDimension(name, ports));
    Handle shapes = Native.shapesCreate();
    for (Port port : ports) {
      if (Arrays.stream(port.dimensionNames()).anyMatch(dimensions::containsKey)
          && !inputs.containsKey(port.name())) {
        Native.shapesSet(shapes, port.name(), withDimensions(port));
      }
    }
    inputs.forEach((name, shape) -> Native.shapesSet(shapes, name, shape));
    return shapes;
  }

  private static void requireDimension(String name, List<Port> ports) {
    if (ports.stream().noneMatch(port -> Arrays.asList(port.dimensionNames()).contains(name))) {
      throw new InputException("no input has a dimension \"" + name + "\"; they are " + ports);
    }
  }

  private long[] withDimensions(Port port) {
    long[] shape = port.shape();
    String[] names = port.dimensionNames();
    for (int axis = 0; axis < shape.length; axis++) {
      shape[axis] = dimensions.getOrDefault(names[axis], shape[axis]);
      if (shape[axis] < 0) {
        throw new InputException(
            "input \"" + port.name() + "\": axis " + axis + " has no size; give its whole shape");
      }
    }
    return shape;
  }
}
