package android.graphics;

import java.nio.Buffer;
import java.nio.ByteBuffer;

/** Stands in for Android's class, which needs Android's native code. It has one row of pixels. */
public final class Bitmap {
  public enum Config {
    ARGB_8888,
    HARDWARE
  }

  private final Config config;
  private final byte[] rgba;

  public Bitmap(Config config, byte[] rgba) {
    this.config = config;
    this.rgba = rgba;
  }

  public Config getConfig() {
    return config;
  }

  public int getWidth() {
    return rgba.length / 4;
  }

  public int getHeight() {
    return 1;
  }

  public int getRowBytes() {
    return rgba.length;
  }

  public int getByteCount() {
    return rgba.length;
  }

  public Bitmap copy(Config other, boolean mutable) {
    return new Bitmap(other, rgba);
  }

  public void copyPixelsToBuffer(Buffer target) {
    if (config == Config.HARDWARE) {
      throw new IllegalStateException("pixel access is not supported on hardware bitmaps");
    }
    ((ByteBuffer) target).put(rgba);
  }

  public void recycle() {}
}
