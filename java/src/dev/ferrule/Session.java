package dev.ferrule;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A model made ready to run. Any number of threads may run it at once.
 *
 * <pre>{@code
 * try (Session session = Session.open("model.onnx", new SessionOptions().threads(2));
 *     Tensor x = Tensor.of(pixels, 1, 3, 224, 224);
 *     Outputs outputs = session.run(Map.of("x", x))) {
 *   float[] y = outputs.get("y").toFloatArray();
 * }
 * }</pre>
 */
public final class Session implements AutoCloseable {
  private final Handle handle;
  private final Signature signature;
  // Kept between calls of run(), with nothing bound.
  private final AtomicReference<@Nullable Run> idleRun = new AtomicReference<>();

  private Session(Model model, SessionOptions options, Handle settings) {
    options.addBounds(settings, model);
    handle = create(model, settings);
    signature = new Signature(handle, model);
  }

  /** Opens a model's file with the default options. */
  public static Session open(String path) {
    return open(path, new SessionOptions());
  }

  /** Opens a model's file. Its weights are mapped, so it must not be changed in place. */
  public static Session open(String path, SessionOptions options) {
    return open(ModelSource.file(path), options);
  }

  /**
   * Opens a model from any source.
   *
   * @throws ModelException if the model cannot be read or cannot run
   */
  public static Session open(ModelSource source, SessionOptions options) {
    try (Handle settings = options.toNative();
        Model model = new Model(source.load(settings))) {
      return new Session(model, options, settings);
    }
  }

  /** Opens a session that shares the weights of {@code model}. Its limit covers what it adds. */
  public static Session open(Model model, SessionOptions options) {
    try (Handle settings = options.toNative()) {
      return new Session(model, options, settings);
    }
  }

  private static Handle create(Model model, Handle settings) {
    try {
      return Native.sessionCreate(model.handle, settings);
    } catch (ModelException failure) {
      try {
        failure.problems = model.problems(settings);
      } catch (FerruleException notAboutAnyNode) {
        failure.problems = Collections.emptyList();
      }
      throw failure;
    }
  }

  /** Returns the inputs that a run needs, apart from those that a state feeds. */
  public List<Port> inputs() {
    return signature.inputs;
  }

  /** Returns the outputs that no state keeps, with what analysis has added to their types. */
  public List<Port> outputs() {
    return signature.results;
  }

  /** Returns the threads that one run uses. */
  public int threads() {
    return Native.sessionGetInfo(handle).threadCount();
  }

  /** Returns the model, which the caller closes. */
  public Model model() {
    return new Model(Native.sessionGetModel(handle));
  }

  /**
   * Runs the model on this thread. The caller closes the outputs.
   *
   * @throws InputException if an input is missing, or its name, type or shape does not fit
   */
  public Outputs run(Map<String, ? extends Value> inputs) {
    return withIdleRun(run -> run.bindInputs(inputs).execute());
  }

  /** Computes only the outputs of these names, and gives them in this order. */
  public Outputs run(Map<String, ? extends Value> inputs, List<String> outputs) {
    return withIdleRun(run -> run.selectOutputs(outputs).bindInputs(inputs).execute());
  }

  /** Runs one step of a stream, which reads and advances {@code state}. */
  public Outputs run(Map<String, ? extends Value> inputs, State state) {
    return withIdleRun(run -> run.bindState(state).bindInputs(inputs).execute());
  }

  private Outputs withIdleRun(Function<Run, Outputs> work) {
    handle.requireOpen();
    Run idle = idleRun.getAndSet(null);
    Run run = idle == null ? createRun() : idle;
    try {
      return work.apply(run);
    } finally {
      keepIdle(run);
    }
  }

  private void keepIdle(Run run) {
    run.reset();
    if (!idleRun.compareAndSet(null, run)) {
      run.close();
    } else if (!handle.isOpen()) {
      dropIdleRun();
    }
  }

  private void dropIdleRun() {
    Run idle = idleRun.getAndSet(null);
    if (idle != null) {
      idle.close();
    }
  }

  /** Runs the model on another thread. Cancelling the future cancels the run. */
  public CompletableFuture<Outputs> runAsync(Map<String, ? extends Value> inputs) {
    return runAsync(inputs, null);
  }

  /** The same, with a state to read and advance, unless that is null. */
  public CompletableFuture<Outputs> runAsync(
      Map<String, ? extends Value> inputs, @Nullable State state) {
    Run run = createRun();
    try {
      return run.bindState(state).bindInputs(inputs).executeAsync(run::close);
    } catch (RuntimeException failure) {
      run.close();
      throw failure;
    }
  }

  /** Creates a reusable run, which keeps the session's memory until it is closed. */
  public Run createRun() {
    return new Run(handle, signature);
  }

  /** Creates a state for one stream, with empty caches and zeros for its other values. */
  public State createState() {
    return createState(1, 0);
  }

  /**
   * The same, with {@code batch} for each size that the model leaves open. The caches get room for
   * {@code capacity} positions at once, or for a few if that is 0, and move when they outgrow it.
   */
  public State createState(long batch, long capacity) {
    return new State(Native.stateCreate(handle, batch, capacity), signature.stateNames);
  }

  /** Runs once with every node timed. A first run also pays for planning and packing. */
  public List<NodeProfile> profile(Map<String, ? extends Value> inputs) {
    try (Run run = createRun()) {
      return run.bindInputs(inputs).profile();
    }
  }

  /** Tells where and how each node runs that is left after the rewrites. */
  public List<Placement> placement() {
    long count = Native.sessionGetInfo(handle).nodeCount();
    return Lists.of(count, index -> Native.sessionGetPlacement(handle, index));
  }

  /** Returns the statistics of each device in use, by name. They cover all that shares them. */
  public Map<String, MemoryStats> memory() {
    Map<String, MemoryStats> stats = new LinkedHashMap<>();
    long count = Native.sessionGetInfo(handle).deviceCount();
    for (long index = 0; index < count; index++) {
      try (Device device = new Device(Native.sessionGetDevice(handle, index));
          Allocator allocator = allocator(device)) {
        stats.put(device.name(), allocator.stats());
      }
    }
    return stats;
  }

  /** Returns the session's allocator of the CPU, which the caller closes. */
  public Allocator allocator() {
    return new Allocator(Native.sessionGetAllocator(handle, null));
  }

  /** Returns the session's allocator of {@code device}, which the caller closes. */
  public Allocator allocator(Device device) {
    return new Allocator(Native.sessionGetAllocator(handle, device.handle));
  }

  /**
   * Estimates the memory of a run without running it. {@code shapes} settles each dynamic input.
   */
  public MemoryEstimate estimate(Shapes shapes) {
    try (Handle given =
        shapes.toNative(Lists.filter(signature.allInputs, port -> !port.hasDefault()))) {
      return Native.sessionEstimate(handle, given);
    }
  }

  /** Gives back all that can be rebuilt, except what bounds reserved. */
  public void trim() {
    dropIdleRun();
    Native.sessionTrim(handle);
  }

  /** Frees the session once the runs in progress are done. Outputs stay valid. */
  @Override
  public void close() {
    handle.close();
    dropIdleRun();
  }
}
