package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import dev.ferrule.*;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SessionTest {
  private static void assertIsWeighted(ModelSource source) {
    try (Session session = Session.open(source, new SessionOptions())) {
      assertEquals(20000, run(session, floats(2))[19999]);
    }
  }

  @Test
  void everySourceLoads() throws IOException {
    byte[] bytes = Files.readAllBytes(model("weighted"));
    assertIsWeighted(ModelSource.file(model("weighted")));
    assertIsWeighted(ModelSource.bytes(bytes));
    assertIsWeighted(ModelSource.stream(new ByteArrayInputStream(bytes), bytes.length));
    for (ByteBuffer buffer : List.of(direct(200000), ByteBuffer.allocate(200000))) {
      assertIsWeighted(ModelSource.buffer(buffer.position(3).put(bytes).flip().position(3)));
    }
    ModelSource cut = ModelSource.stream(new ByteArrayInputStream(bytes), bytes.length + 1);
    assertFails(FileException.class, "ends after", () -> Model.load(cut));
  }

  @Test
  void ncnnModelLoadsFromFilesOrBytes() throws IOException {
    Path file = MODELS.resolve("net.param");
    byte[] param = Files.readAllBytes(file);
    byte[] weights = Files.readAllBytes(MODELS.resolve("net.bin"));
    for (ModelSource source : List.of(ModelSource.file(file), ModelSource.ncnn(param, weights))) {
      try (Session session = Session.open(source, new SessionOptions())) {
        assertArrayEquals(new float[] {10, 40}, run(session, floats(1, 2)));
      }
    }
    assertFails(
        ModelException.class, ".bin", () -> Model.load(ModelSource.ncnn(param, new byte[4])));
  }

  @Test
  void externalDataComesFromAFolderOrAReader() throws IOException {
    ModelSource source = ModelSource.bytes(Files.readAllBytes(model("external")));
    assertIsWeighted(source.withDataFolder(MODELS));
    assertIsWeighted(source.withDataReader(name -> Files.newInputStream(MODELS.resolve(name))));
    assertFails(ModelException.class, "data.bin", () -> Model.load(source));
    IOException thrown = new IOException("the disk is gone");
    ModelSource failing =
        source.withDataReader(
            name -> {
              throw thrown;
            });
    assertSame(thrown, assertThrows(FileException.class, () -> Model.load(failing)).getCause());
  }

  @Test
  void textIsRealUtf8(@TempDir Path temporary) throws IOException {
    Path folder = Files.createDirectory(temporary.resolve("模型 é 😀"));
    Path file = Files.copy(model("relu"), folder.resolve("😀.onnx"));
    try (Session session = Session.open(file.toString());
        Model model = session.model()) {
      assertEquals(Map.of("作者", "😀"), model.metadata());
    }
    assertFails(FileException.class, "模型 é 😀", () -> Session.open(folder + "/absent"));
    assertFails(ArgumentException.class, "NUL", () -> Session.open(file + "\0"));
  }

  @Test
  void modelDescribesItselfAndIsShared() {
    Session session;
    try (Model model = Model.load(ModelSource.file(model("two")))) {
      assertEquals(List.of("x"), model.inputs().stream().map(Port::name).toList());
      assertEquals("bias", model.overridableInputs().get(0).name());
      assertEquals(18, model.opsets().get(""));
      session = Session.open(model, new SessionOptions().threads(3).optimize(false));
    }
    assertEquals(3, session.threads());
    assertArrayEquals(new long[] {2}, session.outputs().get(1).shape());
    assertEquals(List.of("Add", "Neg"), session.placement().stream().map(Placement::op).toList());
    assertArrayEquals(new String[] {"n"}, open("relu").inputs().get(0).dimensionNames());
  }

  @Test
  void outputsAreSelectedAndOutliveTheSession() {
    Tensor taken;
    try (Session session = open("two")) {
      Map<String, Tensor> inputs = Map.of("x", floats(1, 2), "bias", floats(3, 3));
      try (Outputs outputs = session.run(inputs, List.of("negated", "sum"))) {
        assertEquals(List.of("negated", "sum"), outputs.names());
        taken = outputs.take("sum");
      }
      assertEquals(List.of("sum"), session.run(inputs, List.of("sum")).names());
      Outputs next = session.run(Map.of("x", floats(1, 2)));
      assertEquals(List.of("sum", "negated"), next.names());
      assertArrayEquals(new float[] {11, 22}, next.get("sum").toFloatArray());
    }
    assertArrayEquals(new float[] {4, 5}, taken.toFloatArray());
  }

  @Test
  void failuresAreTypedAndLeaveTheSessionWorking() {
    try (Session session = open("relu")) {
      Tensor ints = Tensor.of(new int[1], 1);
      assertFails(InputException.class, "got int32[1]", () -> run(session, ints));
      assertFails(InputException.class, "[x]", () -> session.run(Map.of("z", floats(1))));
      assertFails(InputException.class, "\"x\"", () -> session.run(Map.of()));
      assertArrayEquals(new float[] {0, 2}, run(session, floats(-1, 2)));
    }
    assertThrows(ModelException.class, () -> Model.load(ModelSource.bytes(new byte[] {1, 2})));
    assertFails(DeviceException.class, "tpu", () -> Device.open("tpu"));
    SessionOptions options = new SessionOptions().threads(-1);
    assertFails(ArgumentException.class, "-1", () -> open("relu", options));
    ModelException unknown = assertThrows(UnsupportedException.class, () -> open("custom"));
    assertEquals(ProblemKind.UNKNOWN_OPERATOR, unknown.problems().get(0).kind());
  }

  @Test
  void closingTwiceIsHarmlessAndLaterUseThrows() {
    Session session = open("relu");
    Tensor x = floats(1);
    run(session, x);
    x.close();
    assertFails(ArgumentException.class, "tensor is closed", () -> run(session, x));
    assertFails(ArgumentException.class, "tensor is closed", x::toFloatArray);
    session.close();
    session.close();
    assertFails(ArgumentException.class, "session is closed", () -> run(session, floats(1)));
  }

  @Test
  void cpuComesFirstAndTellsItsPeak() {
    Device cpu = Device.openAll().get(0);
    assertEquals("cpu", cpu.name());
    PeakRates peak = cpu.measurePeak(1);
    assertTrue(peak.operations() > 0 && peak.bytes() > 0, peak.toString());
  }

  @Test
  void manyThreadsRunOneSession() {
    try (Session session = open("relu")) {
      IntStream.range(0, 2000)
          .parallel()
          .forEach(n -> assertArrayEquals(new float[] {0, n}, run(session, floats(-1, n))));
    }
  }
}
