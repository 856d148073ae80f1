package dev.ferrule;

/**
 * Runs models on the application's own OpenCL context, buffers and images, in the order of its own
 * queue. Handles are longs, which cannot be checked. The rules are those of ferrule_opencl.h.
 */
public final class OpenCl {
  private OpenCl() {}

  /** Makes a device of the application's in-order cl_command_queue. */
  public static Device adopt(long queue) {
    return new Device(Native.openclAdoptDevice(queue));
  }

  /** Returns the handles of any OpenCL device. */
  public static OpenClHandles handles(Device device) {
    return Native.openclDeviceGetInfo(device.handle);
  }

  /** Creates a tensor from {@code offset} of a cl_mem buffer, without a copy. */
  public static Tensor wrapBuffer(
      Allocator allocator, long buffer, long offset, DataType dtype, long... shape) {
    return new Tensor(Native.openclWrapBuffer(allocator.handle, buffer, offset, dtype, shape));
  }

  /** Creates a tensor uint8[height, width, 4] over a 2D cl_mem image of RGBA or BGRA bytes. */
  public static Tensor wrapImage(Allocator allocator, long image) {
    return new Tensor(Native.openclWrapImage(allocator.handle, image));
  }

  /** Tells where a tensor on an OpenCL device lies. That holds while the tensor lives. */
  public static OpenClRange rangeOf(Tensor tensor) {
    return Native.openclTensorGetRange(tensor.handle);
  }

  /** Puts a run on its device's queue, to start once the cl_events {@code waits} are complete. */
  public static Submission enqueue(Run run, long... waits) {
    long[] event = new long[1];
    Outputs outputs = run.start(handle -> event[0] = Native.openclRunEnqueue(handle, waits));
    return new Submission(outputs, event[0]);
  }

  /** A run on a queue. Closing it closes the outputs and releases the event. */
  public static final class Submission implements AutoCloseable {
    private final Outputs outputs;
    private final long event;
    private final SafetyNet release;

    private Submission(Outputs outputs, long event) {
      this.outputs = outputs;
      this.event = event;
      this.release = SafetyNet.watch(this, () -> Native.openclReleaseEvent(event));
    }

    /** Returns the outputs, which the GPU is yet to write; {@link Run#awaitDevice} waits for it. */
    public Outputs outputs() {
      return outputs;
    }

    /** Returns the cl_event that completes at the end of the run. */
    public long event() {
      return event;
    }

    @Override
    public void close() {
      outputs.close();
      release.clean();
    }
  }

  /** A binary semaphore that another API has exported. Close it once no queue uses it. */
  public static final class Semaphore implements AutoCloseable {
    private final Handle semaphore;

    private Semaphore(Handle semaphore) {
      this.semaphore = semaphore;
    }

    /** Opens one from an opaque descriptor, which stays the caller's. */
    public static Semaphore fromDescriptor(Device device, int descriptor) {
      return new Semaphore(Native.openclSemaphoreImport(device.handle, descriptor));
    }

    /** Makes later work on the device's queue wait for a signal that has been submitted. */
    public void enqueueWait() {
      Native.openclSemaphoreEnqueueWait(semaphore);
    }

    /** Signals it once earlier work on the device's queue is done. */
    public void enqueueSignal() {
      Native.openclSemaphoreEnqueueSignal(semaphore);
    }

    @Override
    public void close() {
      semaphore.close();
    }
  }
}
