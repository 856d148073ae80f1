package dev.ferrule;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A model as read. It can be inspected even if it cannot run, and its sessions share its weights.
 * Thread-safe.
 */
public final class Model implements AutoCloseable {
  final Handle handle;

  Model(Handle handle) {
    this.handle = handle;
  }

  /** Reads and checks a model. */
  public static Model load(ModelSource source) {
    return load(source, new SessionOptions());
  }

  /** Reads and checks a model, with the allocator or the memory limit of {@code options}. */
  public static Model load(ModelSource source, SessionOptions options) {
    try (Handle settings = options.toNative()) {
      return new Model(source.load(settings));
    }
  }

  /** Returns what the file says of the model. */
  public ModelInfo info() {
    return Native.modelGetInfo(handle);
  }

  /** Returns the inputs that a run needs. */
  public List<Port> inputs() {
    return Lists.filter(allInputs(), port -> !port.hasDefault());
  }

  /** Returns the inputs that have an initializer. Feeding one changes that run alone. */
  public List<Port> overridableInputs() {
    return Lists.filter(allInputs(), Port::hasDefault);
  }

  List<Port> allInputs() {
    return Lists.of(info().inputCount(), index -> Native.modelGetInput(handle, index));
  }

  /** Returns the outputs as the file declares them. */
  public List<Port> outputs() {
    return Lists.of(info().outputCount(), index -> Native.modelGetOutput(handle, index));
  }

  /** Returns the version of each operator set that it imports, by domain. */
  public Map<String, Integer> opsets() {
    Map<String, Integer> versions = new LinkedHashMap<>();
    Lists.of(info().opsetCount(), index -> Native.modelGetOpset(handle, index))
        .forEach(opset -> versions.put(opset.domain(), opset.version()));
    return versions;
  }

  /** Returns its metadata. */
  public Map<String, String> metadata() {
    Map<String, String> entries = new LinkedHashMap<>();
    Lists.of(info().propertyCount(), index -> Native.modelGetProperty(handle, index))
        .forEach(entry -> entries.put(entry.key(), entry.value()));
    return entries;
  }

  /** Lists all that stops the model from running with these options. Empty if it can run. */
  public List<Problem> problems(SessionOptions options) {
    try (Handle settings = options.toNative()) {
      return problems(settings);
    }
  }

  List<Problem> problems(Handle options) {
    try (Handle report = Native.modelCheck(handle, options)) {
      long count = Native.reportGetProblemCount(report);
      return Lists.of(count, index -> Native.reportGetProblem(report, index));
    }
  }

  /** Lets go of the model. Its sessions keep working. */
  @Override
  public void close() {
    handle.close();
  }
}
