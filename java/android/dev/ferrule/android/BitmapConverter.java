package dev.ferrule.android;

import android.graphics.Bitmap;
import dev.ferrule.DataType;
import dev.ferrule.InputException;
import dev.ferrule.Outputs;
import dev.ferrule.PictureConversion;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import dev.ferrule.Tensor;
import java.nio.ByteBuffer;
import java.util.Collections;

/** Resizes and normalises bitmaps of any size into a model's input. Calls take turns. */
public final class BitmapConverter implements AutoCloseable {
  private static final int PIXEL_BYTES = 4;

  private final Session session;
  private ByteBuffer pixels = ByteBuffer.allocateDirect(0);

  /** Converts on the CPU. A bitmap's bytes are RGBA, which is the default of {@code conversion}. */
  public BitmapConverter(PictureConversion conversion) {
    this(conversion, new SessionOptions());
  }

  /** Converts with the device, the threads and the allocator of {@code options}. */
  public BitmapConverter(PictureConversion conversion, SessionOptions options) {
    session = Session.open(conversion.pictureToTensor(), options);
  }

  /**
   * Returns a new tensor, which the caller closes. A bitmap that is not ARGB_8888 is copied to that
   * first. Alpha is dropped, so premultiplied pixels look as they would on black.
   */
  public synchronized Tensor convert(Bitmap bitmap) {
    if (hasPlainPixels(bitmap)) {
      return convertPlain(bitmap);
    }
    Bitmap plain = bitmap.copy(Bitmap.Config.ARGB_8888, false);
    if (plain == null) {
      throw new InputException("cannot copy a " + bitmap.getConfig() + " bitmap to ARGB_8888");
    }
    try {
      return convertPlain(plain);
    } finally {
      plain.recycle();
    }
  }

  private static boolean hasPlainPixels(Bitmap bitmap) {
    return bitmap.getConfig() == Bitmap.Config.ARGB_8888
        && bitmap.getRowBytes() == bitmap.getWidth() * PIXEL_BYTES;
  }

  private Tensor convertPlain(Bitmap bitmap) {
    if (pixels.capacity() != bitmap.getByteCount()) {
      pixels = ByteBuffer.allocateDirect(bitmap.getByteCount());
    }
    bitmap.copyPixelsToBuffer(pixels.duplicate());
    long[] shape = {bitmap.getHeight(), bitmap.getWidth(), PIXEL_BYTES};
    try (Tensor picture = Tensor.of(pixels, DataType.UINT8, shape);
        Outputs outputs = session.run(Collections.singletonMap("picture", picture))) {
      return outputs.take("tensor");
    }
  }

  @Override
  public void close() {
    session.close();
  }
}
