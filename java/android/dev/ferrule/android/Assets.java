package dev.ferrule.android;

import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import android.os.ParcelFileDescriptor;
import dev.ferrule.DataReader;
import dev.ferrule.FileException;
import dev.ferrule.Model;
import dev.ferrule.ModelSource;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Opens models from assets and descriptors, without holding them in the Java heap.
 *
 * <p>An asset that is stored uncompressed is mapped from the APK. A compressed one is inflated into
 * native memory, which a memory limit counts. External data, or the .bin of an ncnn .param, is read
 * from the assets beside it.
 */
public final class Assets {
  private Assets() {}

  /** Opens a session of the asset at {@code path}, such as "models/detector.onnx". */
  public static Session openSession(AssetManager assets, String path, SessionOptions options) {
    return read(assets, path, source -> Session.open(source, options));
  }

  /** Loads the asset at {@code path}, with the allocator or the memory limit of {@code options}. */
  public static Model loadModel(AssetManager assets, String path, SessionOptions options) {
    return read(assets, path, source -> Model.load(source, options));
  }

  /** Returns the range of {@code file} as a source. It may be closed once the model is loaded. */
  public static ModelSource source(AssetFileDescriptor file) {
    long length = file.getLength() == AssetFileDescriptor.UNKNOWN_LENGTH ? 0 : file.getLength();
    return ModelSource.descriptor(
        file.getParcelFileDescriptor().getFd(), file.getStartOffset(), length);
  }

  /** Returns all of {@code file} as a source. It may be closed once the model is loaded. */
  public static ModelSource source(ParcelFileDescriptor file) {
    return ModelSource.descriptor(file.getFd(), 0, 0);
  }

  private static <T> T read(AssetManager assets, String path, Function<ModelSource, T> load) {
    DataReader beside = location -> assets.open(pathBeside(path, location));
    try (AssetFileDescriptor file = openUncompressed(assets, path)) {
      // To a descriptor, a length of 0 would be all the rest of the APK.
      if (file != null && file.getLength() != 0) {
        return load.apply(source(file).withDataReader(beside));
      }
      try (InputStream stream = assets.open(path)) {
        // An asset's stream tells all that is left of it, not only what is at hand.
        return load.apply(ModelSource.stream(stream, stream.available()).withDataReader(beside));
      }
    } catch (IOException failure) {
      throw new FileException("cannot read the asset \"" + path + "\"", failure);
    }
  }

  /** An ncnn model does not name its one file of weights. */
  private static String pathBeside(String path, String location) {
    return path.endsWith(".param")
        ? path.substring(0, path.lastIndexOf('.')) + ".bin"
        : path.substring(0, path.lastIndexOf('/') + 1) + location;
  }

  private static @Nullable AssetFileDescriptor openUncompressed(AssetManager assets, String path)
      throws IOException {
    try {
      return assets.openFd(path);
    } catch (FileNotFoundException compressedOrAbsent) {
      return null;
    }
  }
}
