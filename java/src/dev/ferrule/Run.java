package dev.ferrule;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Bindings that stay from one execution to the next; {@link Session#createRun} makes one. Calls
 * from several threads take turns, except for {@link #cancel}.
 */
public final class Run implements AutoCloseable {
  private final Handle handle;
  private final Signature signature;
  private final Object lock = new Object();
  private int[] selection;
  // The future of an asynchronous execution, until its results have been collected.
  private @Nullable CompletableFuture<Outputs> flight;

  Run(Handle session, Signature signature) {
    this.handle = Native.runCreate(session);
    this.signature = signature;
    this.selection = signature.resultIndexes;
  }

  /**
   * Binds a value until it is replaced. Each execution reads it anew, and it may be closed at once.
   *
   * @throws InputException if its name, type or shape does not fit the model
   */
  public Run bindInput(String name, Value value) {
    synchronized (lock) {
      value.bindTo(idleHandle(), signature.input(name));
    }
    return this;
  }

  /** Binds each value by its name. */
  public Run bindInputs(Map<String, ? extends Value> inputs) {
    inputs.forEach(this::bindInput);
    return this;
  }

  /** Has an output written into a tensor of its type and shape. Null makes it fresh again. */
  public Run bindOutput(String name, @Nullable Tensor destination) {
    synchronized (lock) {
      Handle tensor = destination == null ? null : destination.handle;
      Native.runBindOutput(idleHandle(), signature.output(name), tensor);
    }
    return this;
  }

  /** Has each execution read and advance a state of the run's session. Null unbinds it. */
  public Run bindState(@Nullable State state) {
    synchronized (lock) {
      Native.runBindState(idleHandle(), state == null ? null : state.handle);
    }
    return this;
  }

  /** Has only these outputs computed, and given in this order. Null selects them all. */
  public Run selectOutputs(@Nullable List<String> names) {
    int[] wanted =
        names == null
            ? signature.resultIndexes
            : names.stream().mapToInt(signature::output).toArray();
    synchronized (lock) {
      Arrays.stream(selection).forEach(index -> Native.runSelectOutput(idleHandle(), index, false));
      Arrays.stream(wanted).forEach(index -> Native.runSelectOutput(idleHandle(), index, true));
      selection = wanted;
    }
    return this;
  }

  /** Has the outputs that are not bound left on one of the session's GPUs. Null is the CPU. */
  public Run outputDevice(@Nullable Device device) {
    synchronized (lock) {
      Native.runSetOutputDevice(idleHandle(), device == null ? null : device.handle);
    }
    return this;
  }

  /** Drops all bindings, and selects all outputs. */
  public void reset() {
    synchronized (lock) {
      Native.runReset(idleHandle());
      selection = signature.resultIndexes;
    }
  }

  /** Runs on this thread, with the session's threads. The caller closes the outputs. */
  public Outputs execute() {
    return start(Native::runExecute);
  }

  /** Starts the run in some way that leaves its outputs there to fetch. */
  Outputs start(Consumer<Handle> starter) {
    synchronized (lock) {
      starter.accept(idleHandle());
      return results();
    }
  }

  /**
   * Starts the run on another thread, which also completes the future. Until then the run refuses
   * other calls, and bound buffers must be left alone. Cancelling the future cancels the run.
   */
  public CompletableFuture<Outputs> executeAsync() {
    return executeAsync(() -> {});
  }

  /** {@code afterwards} runs once the native run has ended, before the future completes. */
  CompletableFuture<Outputs> executeAsync(Runnable afterwards) {
    CompletableFuture<Outputs> started = new CompletableFuture<>();
    Runnable done = () -> land(started, afterwards);
    synchronized (lock) {
      Handle.use(idleHandle(), address -> Glue.submit(address, done));
      flight = started;
    }
    started.whenComplete((outputs, failure) -> abandon(started));
    return started;
  }

  private void land(CompletableFuture<Outputs> ended, Runnable afterwards) {
    Outputs outputs = null;
    Throwable failure = null;
    synchronized (lock) {
      try {
        Native.runWait(handle, -1);
        outputs = results();
      } catch (RuntimeException | Error thrown) {
        failure = thrown;
      }
      flight = null;
      lock.notifyAll();
    }
    afterwards.run();
    if (outputs == null) {
      ended.completeExceptionally(failure);
    } else if (!ended.complete(outputs)) {
      outputs.close();
    }
  }

  /** Stops a flight whose future was completed from outside. */
  private void abandon(CompletableFuture<Outputs> abandoned) {
    synchronized (lock) {
      if (flight == abandoned) {
        cancel();
      }
    }
  }

  /** Makes the execution in progress, if any, end with a {@link CancelledException}. */
  public void cancel() {
    try {
      Native.runCancel(handle);
    } catch (ArgumentException closed) {
      // Closing has cancelled it.
    }
  }

  /**
   * Waits for the GPU to finish a run that was put on the application's queue. Returns false if it
   * has not done so in time; a negative {@code timeout} never expires.
   */
  public boolean awaitDevice(long timeout, TimeUnit unit) {
    synchronized (lock) {
      try {
        Native.runWait(idleHandle(), unit.toNanos(timeout));
        return true;
      } catch (TimedOutException stillRunning) {
        return false;
      }
    }
  }

  /** Executes once with every node timed. A first run also pays for planning and packing. */
  public List<NodeProfile> profile() {
    synchronized (lock) {
      Native.runSetProfiling(idleHandle(), true);
      try {
        Native.runExecute(handle);
        long count = Native.runGetProfileCount(handle);
        List<NodeProfile> nodes = Lists.of(count, index -> Native.runGetProfile(handle, index));
        return Lists.filter(nodes, node -> node.calls() > 0);
      } finally {
        Native.runSetProfiling(handle, false);
      }
    }
  }

  /** Cancels what is in progress and waits for it, so that no bound buffer is used afterwards. */
  @Override
  public void close() {
    cancel();
    synchronized (lock) {
      if (flight != null) {
        cancel();
        awaitLanding();
      }
      handle.close();
    }
  }

  /** Needs the lock. A flight whose future was cancelled is about to end, and is waited for. */
  private Handle idleHandle() {
    if (flight != null && flight.isDone()) {
      awaitLanding();
    }
    if (flight != null) {
      throw new ArgumentException("the run is in flight; wait for its future first");
    }
    return handle;
  }

  private void awaitLanding() {
    CompletableFuture<Outputs> awaited = flight;
    boolean interrupted = false;
    while (flight == awaited) {
      try {
        lock.wait();
      } catch (InterruptedException postponed) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private Outputs results() {
    String[] names = new String[selection.length];
    Value[] values = new Value[selection.length];
    for (int position = 0; position < selection.length; position++) {
      Port port = signature.allOutputs.get(selection[position]);
      names[position] = port.name();
      values[position] =
          port.kind() == ValueKind.TENSOR && port.dtype() != DataType.UNKNOWN && !port.optional()
              ? new Tensor(Native.runGetOutput(handle, selection[position]))
              : Value.adopt(Native.runGetOutputValue(handle, selection[position]));
    }
    return new Outputs(names, values);
  }
}
