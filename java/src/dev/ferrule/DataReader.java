package dev.ferrule;

import java.io.IOException;
import java.io.InputStream;

/** Supplies the files of a model's external data. It is called on the thread that loads. */
@FunctionalInterface
public interface DataReader {
  /** Opens the file that the model calls {@code location}. Ferrule closes the stream. */
  InputStream open(String location) throws IOException;
}
