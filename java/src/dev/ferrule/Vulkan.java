package dev.ferrule;

import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.Lock;
import java.util.function.LongConsumer;

/**
 * Runs models on the application's own Vulkan device, buffers and images, in the order of its own
 * queue. Handles are longs, which cannot be checked, and formats and layouts are Vulkan's numbers.
 * The rules are those of ferrule_vulkan.h.
 */
public final class Vulkan {
  private Vulkan() {}

  /** Lists the device extensions that Ferrule would like enabled. None of them is required. */
  public static List<String> wishedExtensions(
      long getInstanceProcAddr, long instance, long physicalDevice) {
    return Arrays.asList(wishes(getInstanceProcAddr, instance, physicalDevice).extensions());
  }

  /** Lists the features that Ferrule would like, by the names of their members. */
  public static List<String> wishedFeatures(
      long getInstanceProcAddr, long instance, long physicalDevice) {
    return Arrays.asList(wishes(getInstanceProcAddr, instance, physicalDevice).features());
  }

  private static VulkanWishesInfo wishes(long entry, long instance, long physicalDevice) {
    try (Handle wishes = Native.vulkanWishesCreate(entry, instance, physicalDevice)) {
      return Native.vulkanWishesGetInfo(wishes);
    }
  }

  /**
   * Makes a device of the application's own, which must outlive all that is made on it. {@code
   * enabled} names the extensions and features that it was created with. Ferrule holds {@code
   * queueLock} around each use of the queue.
   */
  public static Device adopt(
      long getInstanceProcAddr,
      long instance,
      long physicalDevice,
      long device,
      int queueFamily,
      long queue,
      Collection<String> enabled,
      Lock queueLock) {
    Native.load();
    byte[] names = Utf8.terminated(String.join(" ", enabled), "enabled");
    Lock lock = Objects.requireNonNull(queueLock);
    long address =
        Glue.adoptVulkanDevice(
            getInstanceProcAddr, instance, physicalDevice, device, queueFamily, queue, names, lock);
    return new Device(new Handle(HandleKind.DEVICE, address));
  }

  /** Returns the handles of any Vulkan device. */
  public static VulkanHandles handles(Device device) {
    return Native.vulkanDeviceGetInfo(device.handle);
  }

  /**
   * Lends the device's VkQueue, which Ferrule leaves alone meanwhile. Call nothing of it inside.
   */
  public static void withQueue(Device device, LongConsumer user) {
    long queue = handles(device).queue();
    Native.vulkanDeviceLockQueue(device.handle);
    try {
      user.accept(queue);
    } finally {
      Native.vulkanDeviceUnlockQueue(device.handle);
    }
  }

  /** Creates a tensor over {@code size} bytes from {@code offset} of a VkBuffer, without a copy. */
  public static Tensor wrapBuffer(
      Allocator allocator, long buffer, long offset, long size, DataType dtype, long... shape) {
    return new Tensor(
        Native.vulkanWrapBuffer(allocator.handle, buffer, offset, size, dtype, shape));
  }

  /** Creates a tensor uint8[height, width, 4] over an RGBA8 or BGRA8 VkImage in {@code layout}. */
  public static Tensor wrapImage(
      Allocator allocator, long image, int format, long width, long height, int layout) {
    return new Tensor(
        Native.vulkanWrapImage(allocator.handle, image, format, width, height, layout));
  }

  /**
   * Creates a tensor over an Android AHardwareBuffer*, of the format BLOB and the usage
   * GPU_DATA_BUFFER, and keeps that alive. No device has run this.
   */
  public static Tensor importHardwareBuffer(
      Allocator allocator, long hardwareBuffer, DataType dtype, long... shape) {
    return new Tensor(
        Native.vulkanImportHardwareBuffer(allocator.handle, hardwareBuffer, dtype, shape));
  }

  /** Creates a tensor of zeros that {@link #export} can share. */
  public static Tensor createExportable(Allocator allocator, DataType dtype, long... shape) {
    return new Tensor(Native.tensorCreateExportable(allocator.handle, dtype, shape));
  }

  /** Gives a new descriptor of an exportable tensor, for {@link Tensor#fromDescriptor}. */
  public static ExportedMemory export(Tensor tensor) {
    return Native.tensorExport(tensor.handle);
  }

  /** Tells where a tensor on a Vulkan device lies. That holds while the tensor lives. */
  public static VulkanRange rangeOf(Tensor tensor) {
    return Native.vulkanTensorGetRange(tensor.handle);
  }

  /**
   * Submits a run to its device's queue, between VkSemaphores. Each list has no values, or one for
   * each semaphore. The GPU is yet to write the outputs; {@link Run#awaitDevice} waits for that.
   */
  public static Outputs enqueue(
      Run run, long[] waits, long[] waitValues, long[] signals, long[] signalValues) {
    return run.start(
        handle -> Native.vulkanRunEnqueue(handle, waits, waitValues, signals, signalValues));
  }

  /** Records a run into a VkCommandBuffer. Keep the run, and leave it alone, until that has run. */
  public static Outputs record(Run run, long commandBuffer) {
    return run.start(handle -> Native.vulkanRunRecord(handle, commandBuffer));
  }

  /** A VkSemaphore that can be shared by file descriptor. Close it once no queue uses it. */
  public static final class Semaphore implements AutoCloseable {
    private final Handle semaphore;

    private Semaphore(Handle semaphore) {
      this.semaphore = semaphore;
    }

    /** Creates a binary semaphore that is not signalled, or a timeline one at 0. */
    public static Semaphore create(Device device, boolean timeline) {
      return new Semaphore(Native.vulkanSemaphoreCreate(device.handle, timeline));
    }

    /** Opens one that was exported as an opaque descriptor, which stays the caller's. */
    public static Semaphore fromDescriptor(Device device, boolean timeline, int descriptor) {
      return new Semaphore(Native.vulkanSemaphoreImport(device.handle, timeline, descriptor));
    }

    /** Returns a new opaque file descriptor, which the caller closes. */
    public int export() {
      return Native.vulkanSemaphoreExport(semaphore);
    }

    /** Returns the VkSemaphore. */
    public long handle() {
      return Native.vulkanSemaphoreGetHandle(semaphore);
    }

    @Override
    public void close() {
      semaphore.close();
    }
  }
}
