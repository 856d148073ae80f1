package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Text as the C API has it. JNI's own strings are not UTF-8, so text crosses as bytes. */
final class Utf8 {
  private Utf8() {}

  /** Ends the text with a NUL. {@code what} names it in an error. */
  static byte[] terminated(String text, String what) {
    if (text.indexOf('\0') >= 0) {
      throw new ArgumentException(what + " must not contain a NUL character");
    }
    byte[] bytes = text.getBytes(UTF_8);
    return Arrays.copyOf(bytes, bytes.length + 1);
  }

  static @Nullable String decode(byte @Nullable [] bytes) {
    return bytes == null ? null : new String(bytes, UTF_8);
  }

  static @Nullable String[] decode(byte[][] texts) {
    return Arrays.stream(texts).map(Utf8::decode).toArray(String[]::new);
  }
}
