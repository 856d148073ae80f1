/* UTF-8. */
#ifndef FERRULE_CORE_BASE_UTF8_H_
#define FERRULE_CORE_BASE_UTF8_H_

#include "core/base/text.h"

enum { FER_UTF8_MAX_BYTES = 4 };

/* Reads the character that starts the `size` > 0 bytes, and gives its length; 0 if it is not valid.
 * Nothing past a byte that is not a continuation is read. */
size_t fer_utf8_decode(const char* bytes, size_t size, uint32_t* out_code);

/* Gives the length written. */
size_t fer_utf8_encode(uint32_t code, char* out_bytes);

/* The number of characters; -1 if the text is not valid. */
int64_t fer_utf8_count(fer_string text);

#endif
