package dev.ferrule;

/** Facts about the library. */
public final class Ferrule {
  private Ferrule() {}

  /** Returns the version of the native library, such as "1.2.0". */
  public static String version() {
    return Native.getVersion();
  }
}
