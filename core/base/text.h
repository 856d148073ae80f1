/* Building and matching text without allocating. */
#ifndef FERRULE_CORE_BASE_TEXT_H_
#define FERRULE_CORE_BASE_TEXT_H_

#include <stdbool.h>

#include "core/base/status.h"

/* Bytes that need not end in a NUL. All zeros is the empty string. */
typedef struct fer_string {
  const char* bytes;
  size_t size;
} fer_string;

/* A short text returned by value, for messages: `fer_shape_text(shape).chars`. */
typedef struct fer_text {
  char chars[256];
} fer_text;

/* Appends to the NUL-terminated `buffer`, cutting what does not fit. */
void fer_text_append(char* buffer, size_t capacity, const char* format, ...) FER_PRINTF(3);

/* Replaces each byte that is not part of valid UTF-8 by '?'. */
void fer_text_make_utf8(char* text);

/* "512 B", "1.5 MiB". */
fer_text fer_bytes_text(uint64_t bytes);

bool fer_text_equal(const char* a, const char* b);

/* Whether `text` matches `pattern`, in which '*' is any run of bytes and '?' is any one. */
bool fer_text_matches(const char* pattern, const char* text);

#endif
