package dev.ferrule;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.Locale;

/** Loads the native libraries: from a folder that the user names, the jar, or the system. */
@SuppressWarnings("restricted") // Newer compilers warn of any loading of a native library.
final class Library {
  private static final String FOLDER_PROPERTY = "ferrule.library.path";
  private static final String GLUE = "libferrule_jni.so";
  // The glue finds the others beside itself. Not every build has oneDNN.
  private static final String[] FILES = {GLUE, "libferrule.so", "libferrule_dnnl.so"};

  private Library() {}

  static void load() {
    String folder = System.getProperty(FOLDER_PROPERTY);
    if (folder != null) {
      System.load(new File(folder, GLUE).getAbsolutePath());
    } else if (Library.class.getResource(resource(GLUE)) != null) {
      loadFromJar();
    } else {
      loadFromSystem();
    }
  }

  private static String platform() {
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    return system + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
  }

  private static String resource(String file) {
    return "/dev/ferrule/native/" + platform() + "/" + file;
  }

  private static void loadFromSystem() {
    try {
      System.loadLibrary("ferrule_jni");
    } catch (UnsatisfiedLinkError error) {
      throw failure("this package of Ferrule has no library for " + platform(), error);
    }
  }

  private static void loadFromJar() {
    try {
      File folder = Files.createTempDirectory("ferrule").toFile();
      try {
        unpack(folder);
        System.load(new File(folder, GLUE).getAbsolutePath());
      } finally {
        delete(folder);
      }
    } catch (IOException | UnsatisfiedLinkError error) {
      String temporary = System.getProperty("java.io.tmpdir");
      throw failure("cannot unpack and load Ferrule's libraries in " + temporary, error);
    }
  }

  private static void unpack(File folder) throws IOException {
    for (String file : FILES) {
      try (InputStream stream = Library.class.getResourceAsStream(resource(file))) {
        if (stream != null) {
          Files.copy(stream, new File(folder, file).toPath());
        }
      }
    }
  }

  /** A library that is loaded needs its file no more. */
  private static void delete(File folder) {
    for (String file : FILES) {
      new File(folder, file).delete();
    }
    folder.delete();
  }

  private static UnsatisfiedLinkError failure(String problem, Throwable cause) {
    String wayOut = "set the property " + FOLDER_PROPERTY + " to a folder that holds " + GLUE;
    UnsatisfiedLinkError error = new UnsatisfiedLinkError(problem + " (" + cause + "); " + wayOut);
    error.initCause(cause);
    return error;
  }
}
