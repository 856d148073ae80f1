#include "core/base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fer_text_append(char* buffer, size_t capacity, const char* format, ...) {
  const size_t length = strlen(buffer);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(buffer + length, capacity - length, format, arguments);
  va_end(arguments);
}

/* The length of the UTF-8 sequence that starts at `bytes`; 0 if it is not valid. */
static size_t sequence_length(const unsigned char* bytes) {
  static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
  if (bytes[0] < 0x80) {
    return 1;
  }
  if (bytes[0] < 0xC0 || bytes[0] >= 0xF8) {
    return 0;
  }
  const size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
  uint32_t code = bytes[0] & (0x7FU >> length);
  for (size_t index = 1; index < length; index++) {
    if ((bytes[index] & 0xC0U) != 0x80) {
      return 0;
    }
    code = (code << 6U) | (bytes[index] & 0x3FU);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < least_code[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

void fer_text_make_utf8(char* text) {
  while (*text != '\0') {
    const size_t length = sequence_length((const unsigned char*)text);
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
