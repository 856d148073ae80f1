#include "core/base/utf8.h"

size_t fer_utf8_decode(const char* bytes, size_t size, uint32_t* out_code) {
  static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char* units = (const unsigned char*)bytes;
  *out_code = units[0];
  if (units[0] < 0x80) {
    return 1;
  }
  const size_t length = 2 + (size_t)(units[0] >= 0xE0) + (size_t)(units[0] >= 0xF0);
  if (units[0] < 0xC0 || units[0] >= 0xF8 || length > size) {
    return 0;
  }
  uint32_t code = units[0] & (0x7FU >> length);
  for (size_t index = 1; index < length; index++) {
    if ((units[index] & 0xC0U) != 0x80) {
      return 0;
    }
    code = (code << 6U) | (units[index] & 0x3FU);
  }
  *out_code = code;
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < least_code[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

size_t fer_utf8_encode(uint32_t code, char* out_bytes) {
  static const uint32_t lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
  const size_t length =
      1 + (size_t)(code >= 0x80) + (size_t)(code >= 0x800) + (size_t)(code >= 0x10000);
  for (size_t index = length - 1; index > 0; index--) {
    out_bytes[index] = (char)(0x80U | (code & 0x3FU));
    code >>= 6U;
  }
  out_bytes[0] = (char)(lead[length] | code);
  return length;
}

int64_t fer_utf8_count(fer_string text) {
  int64_t count = 0;
  for (size_t position = 0; position < text.size; count++) {
    uint32_t code = 0;
    const size_t length = fer_utf8_decode(text.bytes + position, text.size - position, &code);
    if (length == 0) {
      return -1;
    }
    position += length;
  }
  return count;
}
