package android.os;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.file.Path;

/** Stands in for Android's class, which needs Android's native code. */
public final class ParcelFileDescriptor {
  private final FileInputStream stream;

  public ParcelFileDescriptor(Path file) throws IOException {
    stream = new FileInputStream(file.toFile());
  }

  public int getFd() throws IOException, ReflectiveOperationException {
    Field number = FileDescriptor.class.getDeclaredField("fd");
    number.setAccessible(true);
    return number.getInt(stream.getFD());
  }

  public void close() throws IOException {
    stream.close();
  }
}
