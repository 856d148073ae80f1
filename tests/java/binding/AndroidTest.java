package binding;

import static binding.Support.*;
import static org.junit.jupiter.api.Assertions.*;

import android.content.ComponentCallbacks;
import android.content.ComponentCallbacks2;
import android.content.Context;
import android.content.ContextWrapper;
import android.content.res.AssetManager;
import android.graphics.Bitmap;
import dev.ferrule.*;
import dev.ferrule.android.*;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The classes were compiled against Android's own. Here three of those have stand-ins. */
class AndroidTest {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void assetIsMappedUnlessItIsCompressed(boolean compressed) {
    AssetManager assets = new AssetManager(MODELS.getParent(), compressed);
    String folder = MODELS.getFileName() + "/";
    SessionOptions options = new SessionOptions();
    for (String name : List.of("weighted.onnx", "external.onnx")) {
      try (Session session = Assets.openSession(assets, folder + name, options)) {
        assertEquals(20000, run(session, floats(2))[19999]);
      }
    }
    try (Session session = Assets.openSession(assets, folder + "weighted.onnx", options)) {
      MemoryStats stats = session.memory().get("cpu");
      assertTrue((compressed ? stats.inUse() : stats.mapped()) > 160000, stats.toString());
    }
    try (Session session = Assets.openSession(assets, folder + "net.param", options)) {
      assertArrayEquals(new float[] {10, 40}, run(session, floats(1, 2)));
    }
    assertFails(FileException.class, "absent", () -> Assets.loadModel(assets, "absent", options));
  }

  @ParameterizedTest
  @EnumSource(Bitmap.Config.class)
  void bitmapIsResizedAndNormalised(Bitmap.Config config) {
    Bitmap two = new Bitmap(config, new byte[] {10, 20, 30, -1, 30, 40, -6, -1});
    Bitmap one = new Bitmap(config, new byte[] {12, 14, 16, -1});
    try (BitmapConverter converter =
        new BitmapConverter(new PictureConversion(1, 1).mean(10).scale(0.5))) {
      assertArrayEquals(new float[] {5, 10, 65}, converter.convert(two).toFloatArray(), 1e-4f);
      assertArrayEquals(new float[] {1, 2, 3}, converter.convert(one).toFloatArray(), 1e-4f);
    }
  }

  @Test
  void memoryPressureTrimsSessions() {
    List<ComponentCallbacks> registered = new ArrayList<>();
    Context context =
        new ContextWrapper(null) {
          @Override
          public void registerComponentCallbacks(ComponentCallbacks callbacks) {
            registered.add(callbacks);
          }

          @Override
          public void unregisterComponentCallbacks(ComponentCallbacks callbacks) {
            registered.remove(callbacks);
          }
        };
    Session closed = open("relu");
    closed.close();
    try (Session session = open("square");
        MemoryTrimmer trimmer = MemoryTrimmer.register(context, closed, session)) {
      assertEquals(List.of(trimmer), registered);
      run(session, Tensor.zeros(DataType.FLOAT32, 512, 512));
      trimmer.onTrimMemory(ComponentCallbacks2.TRIM_MEMORY_RUNNING_MODERATE);
      assertTrue(session.memory().get("cpu").inUse() > 1 << 20);
      trimmer.onTrimMemory(ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN);
      assertTrue(session.memory().get("cpu").inUse() < 1 << 19);
    }
    assertEquals(List.of(), registered);
  }
}
