package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.ferrule.*;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GpuTest {
  private static final long[] NONE = {};

  private static Device gpu(String kind) {
    boolean present = Device.openAll().stream().anyMatch(device -> device.name().startsWith(kind));
    assumeTrue(present || "true".equals(System.getenv("CI")), "there is no such device");
    return Device.open(kind);
  }

  @ParameterizedTest
  @ValueSource(strings = {"vulkan", "opencl"})
  void deviceMapPlacesNodes(String kind) {
    try (Device device = gpu(kind);
        Session session = open("two", new SessionOptions().deviceMap(Map.of("op:Neg", kind)))) {
      for (Placement node : session.placement()) {
        assertEquals(node.op().equals("Neg") ? device.name() : "cpu", node.device());
      }
      Outputs outputs = session.run(Map.of("x", floats(1, -2)));
      assertArrayEquals(new float[] {-1, 2}, outputs.get("negated").toFloatArray());
      assertEquals(List.of("cpu", device.name()), List.copyOf(session.memory().keySet()));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"vulkan", "opencl"})
  void tensorsStayOnTheDevice(String kind) {
    try (Device device = gpu(kind);
        Session session = open("relu", new SessionOptions().device(device).fallback(false));
        Run run = session.createRun()) {
      Tensor y = run.bindInput("x", floats(-1, 2).to(kind)).outputDevice(device).execute().get(0);
      assertEquals(device.name(), y.device());
      assertArrayEquals(new float[] {0, 2}, y.toFloatArray());
      assertFails(ArgumentException.class, "to(\"cpu\")", y::buffer);
    }
  }

  /** The virtual machine learns of a division by zero from a signal, which PoCL would take over. */
  @ParameterizedTest
  @ValueSource(strings = {"vulkan", "opencl"})
  void driverLeavesTheSignalsOfJavaAlone(String kind) {
    try (Device device = gpu(kind);
        Session session = open("divide", new SessionOptions().device(device).fallback(false))) {
      Tensor x = Tensor.of(new int[] {6, 0, Integer.MIN_VALUE}, 3);
      Tensor by = Tensor.of(new int[] {2, 0, -1}, 3);
      assertEquals(3, session.run(Map.of("x", x, "by", by)).get(0).toIntArray()[0]);
      int zero = by.toIntArray()[1];
      for (int turn = 0; turn < 3; turn++) {
        assertThrows(ArithmeticException.class, () -> assertEquals(0, 1 / zero));
      }
    }
  }

  @Test
  void adoptedVulkanDeviceRunsOnTheApplicationsBuffer() {
    AtomicInteger lockings = new AtomicInteger();
    @SuppressWarnings("serial")
    ReentrantLock lock =
        new ReentrantLock() {
          @Override
          public void lock() {
            super.lock();
            lockings.incrementAndGet();
          }
        };
    try (Device owner = gpu("vulkan");
        Tensor memory = floats(-1, 2).to(owner);
        Device device = adopt(Vulkan.handles(owner), lock);
        Allocator allocator = Allocator.create(device, 0);
        Session session = open("relu", new SessionOptions().device(device));
        Run run = session.createRun()) {
      VulkanRange range = Vulkan.rangeOf(memory);
      try (Tensor x =
              Vulkan.wrapBuffer(
                  allocator, range.buffer(), range.offset(), range.size(), DataType.FLOAT32, 2);
          Outputs outputs = Vulkan.enqueue(run.bindInput("x", x), NONE, NONE, NONE, NONE)) {
        assertTrue(run.awaitDevice(1, TimeUnit.MINUTES));
        assertArrayEquals(new float[] {0, 2}, outputs.get("y").toFloatArray());
      }
    }
    assertTrue(lockings.get() > 0);
    assertFalse(lock.isLocked());
  }

  @Test
  void adoptedOpenClQueueRunsOnTheApplicationsBuffer() {
    try (Device owner = gpu("opencl");
        Tensor memory = floats(-1, 2).to(owner);
        Device device = OpenCl.adopt(OpenCl.handles(owner).queue());
        Allocator allocator = Allocator.create(device, 0);
        Session session = open("relu", new SessionOptions().device(device));
        Run run = session.createRun()) {
      OpenClRange range = OpenCl.rangeOf(memory);
      Tensor x = OpenCl.wrapBuffer(allocator, range.buffer(), range.offset(), DataType.FLOAT32, 2);
      try (OpenCl.Submission submission = OpenCl.enqueue(run.bindInput("x", x))) {
        assertNotEquals(0, submission.event());
        assertTrue(run.awaitDevice(1, TimeUnit.MINUTES));
        assertArrayEquals(new float[] {0, 2}, submission.outputs().get("y").toFloatArray());
      }
    }
  }

  private static Device adopt(VulkanHandles own, ReentrantLock lock) {
    return Vulkan.adopt(
        own.getInstanceProcAddr(),
        own.instance(),
        own.physicalDevice(),
        own.device(),
        own.queueFamily(),
        own.queue(),
        Vulkan.wishedExtensions(own.getInstanceProcAddr(), own.instance(), own.physicalDevice()),
        lock);
  }
}
