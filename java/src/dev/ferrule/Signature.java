package dev.ferrule;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** A session's inputs and outputs by name. It holds no native memory. */
final class Signature {
  final List<Port> allInputs;
  final List<Port> allOutputs;
  // The inputs that a state feeds, and those that are left for the caller.
  final List<String> stateNames;
  final List<Port> inputs;
  // The outputs that no state keeps.
  final int[] resultIndexes;
  final List<Port> results;
  private final Map<String, Integer> inputIndexes;
  private final Map<String, Integer> outputIndexes;

  Signature(Handle session, Model model) {
    allInputs = model.allInputs();
    allOutputs =
        Lists.of(model.info().outputCount(), index -> Native.sessionGetOutput(session, index));
    List<CarryInfo> carries =
        Lists.of(Native.sessionGetCarryCount(session), at -> Native.sessionGetCarry(session, at));
    stateNames = Lists.map(carries, carry -> allInputs.get((int) carry.input()).name());
    inputs = Lists.filter(model.inputs(), port -> !stateNames.contains(port.name()));
    List<Long> carried = Lists.map(carries, CarryInfo::output);
    resultIndexes =
        IntStream.range(0, allOutputs.size()).filter(at -> !carried.contains((long) at)).toArray();
    results = Lists.of(resultIndexes.length, at -> allOutputs.get(resultIndexes[(int) at]));
    inputIndexes = indexesOf(allInputs);
    outputIndexes = indexesOf(allOutputs);
  }

  private static Map<String, Integer> indexesOf(List<Port> ports) {
    Map<String, Integer> indexes = new HashMap<>();
    for (int index = 0; index < ports.size(); index++) {
      indexes.putIfAbsent(ports.get(index).name(), index);
    }
    return indexes;
  }

  int input(String name) {
    Integer index = inputIndexes.get(name);
    if (index == null) {
      throw missing("input", name, inputs);
    }
    return index;
  }

  int output(String name) {
    Integer index = outputIndexes.get(name);
    if (index == null) {
      throw missing("output", name, results);
    }
    return index;
  }

  private static InputException missing(String what, String name, List<Port> ports) {
    List<String> names = Lists.map(ports, Port::name);
    return new InputException("there is no " + what + " \"" + name + "\"; the model has " + names);
  }
}
