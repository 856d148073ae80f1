package dev.ferrule;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** A processor that runs nodes and holds memory. Thread-safe. */
public final class Device implements AutoCloseable {
  static final String CPU = "cpu";

  final Handle handle;
  private final DeviceInfo info;

  Device(Handle handle) {
    this.handle = handle;
    this.info = Native.deviceGetInfo(handle);
  }

  /**
   * Opens a device by a name such as "cpu", "vulkan" or "opencl:1". "auto" is the first GPU that is
   * not emulated, or else the CPU.
   *
   * @throws DeviceException if there is no such device; the message says why
   */
  public static Device open(String name) {
    return new Device(Native.deviceOpen(name));
  }

  /** Opens every device that can be used. The first is the CPU. */
  public static List<Device> openAll() {
    return Lists.of(Native.deviceGetCount(), index -> new Device(Native.deviceOpenAt(index)));
  }

  /** Returns a name such as "vulkan:0". */
  public String name() {
    return info.name();
  }

  /** Returns the processor's or the driver's own name for it. */
  public String description() {
    return info.description();
  }

  /** Returns the instruction sets or extensions that Ferrule found. */
  public List<String> features() {
    String words = info.features();
    return words.isEmpty() ? Collections.emptyList() : Arrays.asList(words.split(" "));
  }

  /** Returns its memory, in bytes. */
  public long memory() {
    return info.memory();
  }

  /** Returns whether it is a GPU that the CPU emulates. */
  public boolean isSoftware() {
    return info.software();
  }

  /** Returns the bytes that Ferrule has copied to it from the host's memory so far. */
  public long bytesUploaded() {
    return Native.deviceGetInfo(handle).bytesUploaded();
  }

  /** Returns the bytes that Ferrule has copied from it to the host's memory so far. */
  public long bytesDownloaded() {
    return Native.deviceGetInfo(handle).bytesDownloaded();
  }

  /** Measures the most that this many threads of the CPU do in a second. It takes about 0.3 s. */
  public PeakRates measurePeak(int threads) {
    return Native.deviceMeasurePeak(handle, threads);
  }

  /** Lets go of the device. What was made on it keeps working. */
  @Override
  public void close() {
    handle.close();
  }

  @Override
  public String toString() {
    return name();
  }
}
