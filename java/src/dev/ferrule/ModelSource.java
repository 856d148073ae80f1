package dev.ferrule;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Where a model and its external data come from. Nothing is read until it is loaded. */
public final class ModelSource {
  // Takes native options, and gives a native model.
  private final UnaryOperator<Handle> loader;

  ModelSource(UnaryOperator<Handle> loader) {
    this.loader = loader;
  }

  /**
   * An ONNX file, or an ncnn .param with its .bin beside it. It is mapped, so it must not change.
   */
  public static ModelSource file(String path) {
    return new ModelSource(options -> Native.modelLoadFile(path, options));
  }

  /** As {@link #file(String)}. */
  public static ModelSource file(Path path) {
    return file(path.toString());
  }

  /**
   * A range of an open file, which is mapped; a {@code length} of 0 is all the rest. The descriptor
   * stays the caller's, and may be closed once the model is loaded.
   */
  public static ModelSource descriptor(int descriptor, long offset, long length) {
    return new ModelSource(
        options -> Native.modelLoadDescriptor(descriptor, offset, length, options));
  }

  /** Bytes, which are copied. */
  public static ModelSource bytes(byte[] bytes) {
    return new ModelSource(options -> Native.modelLoadBytes(bytes, options));
  }

  /** The bytes of an ncnn model's .param and .bin, which are copied. */
  public static ModelSource ncnn(byte[] param, byte[] weights) {
    return new ModelSource(options -> Native.modelLoadNcnn(param, weights, options));
  }

  /**
   * What remains in a buffer. A direct one is used in place, so it must not change, and no memory
   * limit counts it. Any other is copied.
   */
  public static ModelSource buffer(ByteBuffer buffer) {
    ByteBuffer rest = buffer.slice();
    if (rest.isDirect()) {
      return new ModelSource(
          options -> modelAt(rest, Glue.addressOf(rest), rest.remaining(), options));
    }
    return new ModelSource(
        options -> {
          try (Tensor bytes = Tensor.of(rest, DataType.UINT8, rest.remaining())) {
            return copyOf(bytes, options);
          }
        });
  }

  /**
   * The next {@code size} bytes of a stream, which stays the caller's. They go to native memory in
   * small chunks, and are held twice there while the model loads.
   */
  public static ModelSource stream(InputStream stream, long size) {
    return new ModelSource(
        options -> {
          try (Tensor bytes = Tensor.zeros(DataType.UINT8, size)) {
            ExternalData.transfer(stream, bytes.addressOnHost(true), size);
            return copyOf(bytes, options);
          } catch (IOException failure) {
            throw new FileException("cannot read the model's stream", failure);
          }
        });
  }

  /** Returns this source with its external data in {@code folder}, not beside the model's file. */
  public ModelSource withDataFolder(Path folder) {
    return new ModelSource(
        options -> {
          Native.optionsSetDataFolder(options, folder.toString());
          return load(options);
        });
  }

  /** Returns this source with its external data coming from {@code reader}. */
  public ModelSource withDataReader(DataReader reader) {
    return new ModelSource(
        options -> {
          try (ExternalData data = new ExternalData(reader)) {
            Handle.use(options, address -> Glue.setDataReader(address, data));
            return load(options);
          } catch (IOException failure) {
            throw new FileException("cannot close the model's external data", failure);
          }
        });
  }

  Handle load(Handle options) {
    return loader.apply(options);
  }

  private static Handle copyOf(Tensor bytes, Handle options) {
    return modelAt(null, bytes.addressOnHost(false), bytes.byteSize(), options);
  }

  private static Handle modelAt(@Nullable Object owner, long address, long size, Handle options) {
    long optionsAddress = Handle.enter(options);
    try {
      return new Handle(HandleKind.MODEL, Glue.modelAt(owner, address, size, optionsAddress));
    } finally {
      Handle.leave(options);
    }
  }
}
