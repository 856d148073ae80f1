package dev.ferrule;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;

/** Reads ranges from a {@link DataReader}. A stream stays open while the ranges go forwards. */
final class ExternalData implements AutoCloseable {
  private static final int CHUNK_SIZE = 1 << 16;

  private final DataReader reader;
  private @Nullable InputStream stream;
  private String streamLocation = "";
  private long position;

  ExternalData(DataReader reader) {
    this.reader = reader;
  }

  /** Fills native memory in small chunks, so that the Java heap never holds the whole. */
  static void transfer(InputStream from, long address, long size) throws IOException {
    byte[] chunk = new byte[(int) Math.min(size, CHUNK_SIZE)];
    long done = 0;
    while (done < size) {
      int wanted = (int) Math.min(size - done, chunk.length);
      int count = from.read(chunk, 0, wanted);
      if (count < 0 || count > wanted) {
        throw new EOFException("the stream ends after " + done + " of " + size + " bytes");
      }
      Glue.copyFromArray(address + done, chunk, count);
      done += count;
    }
  }

  void read(String location, long offset, long address, long size) throws IOException {
    if (stream == null || !location.equals(streamLocation) || offset < position) {
      close();
      stream = reader.open(location);
      streamLocation = location;
      position = 0;
    }
    skipTo(stream, offset);
    transfer(stream, address, size);
    position += size;
  }

  private void skipTo(InputStream from, long offset) throws IOException {
    while (position < offset) {
      long skipped = from.skip(offset - position);
      // Only reading tells a stream that will not skip from one that has ended.
      if (skipped <= 0 && from.read() < 0) {
        throw new EOFException("the stream ends before offset " + offset);
      }
      position += Math.max(skipped, 1);
    }
  }

  @Override
  public void close() throws IOException {
    if (stream != null) {
      stream.close();
      stream = null;
    }
  }
}
