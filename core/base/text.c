#include "core/base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/utf8.h"

void fer_text_append(char* buffer, size_t capacity, const char* format, ...) {
  const size_t length = strlen(buffer);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(buffer + length, capacity - length, format, arguments);
  va_end(arguments);
}

void fer_text_make_utf8(char* text) {
  while (*text != '\0') {
    uint32_t code = 0;
    const size_t length = fer_utf8_decode(text, FER_UTF8_MAX_BYTES, &code);
    if (length == 0) {
      *text = '?';
    }
    text += length;
  }
}

fer_text fer_bytes_text(uint64_t bytes) {
  static const char* const units[] = {"KiB", "MiB", "GiB", "TiB"};
  fer_text text = {""};
  if (bytes < 1024) {
    fer_text_append(text.chars, sizeof text.chars, "%" PRIu64 " B", bytes);
    return text;
  }
  size_t unit = 0;
  uint64_t scale = 1024;
  while (bytes / scale >= 1024 && unit + 1 < FER_COUNT_OF(units)) {
    scale *= 1024;
    unit++;
  }
  fer_text_append(text.chars, sizeof text.chars, "%" PRIu64 ".%" PRIu64 " %s", bytes / scale,
                  bytes % scale * 10 / scale, units[unit]);
  return text;
}

bool fer_text_equal(const char* a, const char* b) { return strcmp(a, b) == 0; }

bool fer_text_matches(const char* pattern, const char* text) {
  const char* after_star = NULL;
  const char* star_end = NULL;
  while (*text != '\0') {
    if (*pattern == '*') {
      after_star = ++pattern;
      star_end = text;
    } else if (*pattern == *text || *pattern == '?') {
      pattern++;
      text++;
    } else if (after_star != NULL) {
      pattern = after_star;
      text = ++star_end;
    } else {
      return false;
    }
  }
  return pattern[strspn(pattern, "*")] == '\0';
}
