package dev.ferrule;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * How a session runs its model. It holds no native memory, and is checked when a session opens.
 *
 * <p>A pattern is a glob over node names, such as "/encoder/?/attention", or "op:" and a glob over
 * operator types. The first rule that matches a node wins, and one that matches none is an error.
 */
public final class SessionOptions {
  // What is done to the native options. A setting replaces its earlier value; rules add up.
  private final Map<String, Consumer<Handle>> settings = new LinkedHashMap<>();
  private final List<Consumer<Handle>> rules = new ArrayList<>();
  private @Nullable Shapes bounds;

  /** Starts with the defaults: the CPU, float32, and no memory limit. */
  public SessionOptions() {}

  /** Sets the device of the nodes that no rule matches, by a name for {@link Device#open}. */
  public SessionOptions device(String name) {
    return set("device", withDevice(name, Native::optionsSetDevice));
  }

  /** Sets the device of the nodes that no rule matches. */
  public SessionOptions device(Device device) {
    return set("device", options -> Native.optionsSetDevice(options, device.handle));
  }

  /** Adds a rule that places the nodes which match {@code pattern} on the device of this name. */
  public SessionOptions device(String pattern, String name) {
    return add(
        withDevice(
            name, (options, device) -> Native.optionsAddDeviceRule(options, pattern, device)));
  }

  /** Adds a rule that places the nodes which match {@code pattern} on {@code device}. */
  public SessionOptions device(String pattern, Device device) {
    return add(options -> Native.optionsAddDeviceRule(options, pattern, device.handle));
  }

  /** Adds a rule for each pattern and device name, in the order of the map. */
  public SessionOptions deviceMap(Map<String, String> namesByPattern) {
    namesByPattern.forEach(this::device);
    return this;
  }

  /**
   * Places on the device of this name as many nodes as fit within its limit or its memory. The next
   * such device goes on from there, and the session's own device takes the rest.
   */
  public SessionOptions fill(String name) {
    return add(withDevice(name, Native::optionsAddDeviceToFill));
  }

  /** As {@link #fill(String)}. */
  public SessionOptions fill(Device device) {
    return add(options -> Native.optionsAddDeviceToFill(options, device.handle));
  }

  /** Sets whether a node that its device cannot run moves to the CPU, as it does by default. */
  public SessionOptions fallback(boolean allowed) {
    return set("fallback", options -> Native.optionsSetFallback(options, allowed));
  }

  /** Sets the precision of the nodes that no rule matches. */
  public SessionOptions precision(Precision precision) {
    return set("precision", options -> Native.optionsSetPrecision(options, precision));
  }

  /** Adds a rule for the precision of the nodes that match {@code pattern}. */
  public SessionOptions precision(String pattern, Precision precision) {
    return add(options -> Native.optionsAddPrecisionRule(options, pattern, precision));
  }

  /** Sets whose kernels compute convolutions and matrix products on the CPU. */
  public SessionOptions cpuKernels(CpuKernels kernels) {
    return set("cpuKernels", options -> Native.optionsSetCpuKernels(options, kernels));
  }

  /**
   * Sets the threads that one run uses. The default, 0, is the CPUs that the process may use; on
   * Android, without the little cores.
   */
  public SessionOptions threads(int count) {
    return set("threads", options -> Native.optionsSetThreads(options, count));
  }

  /**
   * Limits the bytes that the session takes on each device. It excludes an allocator of the CPU.
   */
  public SessionOptions memoryLimit(long bytes) {
    return set("memoryLimit", options -> Native.optionsSetMemoryLimit(options, bytes));
  }

  /** Has the memory of the allocator's device come from it. There is at most one for a device. */
  public SessionOptions allocator(Allocator allocator) {
    return add(options -> Native.optionsAddAllocator(options, allocator.handle));
  }

  /**
   * Gives the largest shape of each dynamic input. The session then reserves its memory as it
   * opens, and no run within the bounds can run out.
   */
  public SessionOptions bounds(Shapes largest) {
    bounds = largest;
    return this;
  }

  /**
   * Has {@code output} feed {@code input} of the next run, through a {@link State}. Each name may
   * have one asterisk, which stands for the same text in both.
   */
  public SessionOptions state(String output, String input) {
    return add(options -> Native.optionsAddState(options, output, input));
  }

  /** Sets the custom operators that the session may use. */
  public SessionOptions ops(OpRegistry registry) {
    return set("ops", options -> Native.optionsSetRegistry(options, registry.handle));
  }

  /** Sets where devices may keep compiled pipelines. The folder can be deleted at any time. */
  public SessionOptions cacheDir(Path folder) {
    return set("cacheDir", options -> Native.optionsSetCacheFolder(options, folder.toString()));
  }

  /**
   * Sets whether a GPU times several tilings in the first run of each shape, and keeps the fastest.
   * That can take seconds, so the results go into {@link #cacheDir}. By default a rule chooses.
   */
  public SessionOptions tune(boolean enabled) {
    return set("tune", options -> Native.optionsSetTuning(options, enabled));
  }

  /** Sets whether the graph is rewritten for speed, as it is by default. */
  public SessionOptions optimize(boolean enabled) {
    return set("optimize", options -> Native.optionsSetOptimize(options, enabled));
  }

  private SessionOptions set(String name, Consumer<Handle> setting) {
    settings.put(name, setting);
    return this;
  }

  private SessionOptions add(Consumer<Handle> rule) {
    rules.add(rule);
    return this;
  }

  private static Consumer<Handle> withDevice(String name, BiConsumer<Handle, Handle> step) {
    return options -> {
      try (Handle device = Native.deviceOpen(name)) {
        step.accept(options, device);
      }
    };
  }

  Handle toNative() {
    Handle options = Native.optionsCreate();
    try {
      settings.values().forEach(setting -> setting.accept(options));
      rules.forEach(rule -> rule.accept(options));
      return options;
    } catch (RuntimeException failure) {
      options.close();
      throw failure;
    }
  }

  /** Bounds come last, since only the model knows the names of its dimensions. */
  void addBounds(Handle options, Model model) {
    if (bounds != null) {
      try (Handle shapes = bounds.toNative(model.inputs())) {
        Native.optionsSetBounds(options, shapes);
      }
    }
  }
}
