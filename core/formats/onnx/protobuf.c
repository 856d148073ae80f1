#include "core/formats/onnx/protobuf.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read in the host's order");

enum { MAX_VARINT_BYTES = 10, MAX_FIELD_NUMBER = (1 << 29) - 1 };

typedef struct field {
  int number;
  fer_wire wire;
  uint64_t bits;
  fer_string bytes;
} field;

static void skip(fer_string* rest, size_t size) {
  rest->bytes += size;
  rest->size -= size;
}

static inline bool take_varint(fer_string* rest, uint64_t* out_bits) {
  uint64_t bits = 0;
  for (size_t i = 0; i < rest->size && i < MAX_VARINT_BYTES; i++) {
    const uint8_t byte = (uint8_t)rest->bytes[i];
    bits |= (uint64_t)(byte & 0x7f) << (7 * i);
    if (byte < 0x80) {
      skip(rest, i + 1);
      *out_bits = bits;
      return true;
    }
  }
  return false;
}

static size_t fixed_size(fer_wire wire) { return wire == FER_WIRE_FIXED32 ? 4 : 8; }

static bool take_number(fer_string* rest, fer_wire wire, uint64_t* out_bits) {
  if (wire == FER_WIRE_VARINT) {
    return take_varint(rest, out_bits);
  }
  if (rest->size < fixed_size(wire)) {
    return false;
  }
  *out_bits = 0;
  memcpy(out_bits, rest->bytes, fixed_size(wire));
  skip(rest, fixed_size(wire));
  return true;
}

static bool take_field(fer_string* rest, field* out_field) {
  uint64_t tag = 0;
  if (!take_varint(rest, &tag) || tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER) {
    return false;
  }
  out_field->number = (int)(tag >> 3);
  out_field->wire = (fer_wire)(tag & 7);
  switch (out_field->wire) {
    case FER_WIRE_VARINT:
    case FER_WIRE_FIXED64:
    case FER_WIRE_FIXED32:
      return take_number(rest, out_field->wire, &out_field->bits);
    case FER_WIRE_BYTES:
      if (!take_varint(rest, &out_field->bits) || out_field->bits > rest->size) {
        return false;
      }
      out_field->bytes = (fer_string){rest->bytes, (size_t)out_field->bits};
      skip(rest, out_field->bytes.size);
      return true;
    default:
      return false;
  }
}

static bool take_field_numbered(fer_string* rest, int number, field* out_field) {
  while (take_field(rest, out_field)) {
    if (out_field->number == number) {
      return true;
    }
  }
  return false;
}

fer_status fer_message_check(fer_string message, const char* what) {
  fer_string rest = message;
  while (rest.size > 0) {
    const size_t position = message.size - rest.size;
    field next = {0};
    if (!take_field(&rest, &next)) {
      return fer_fail(FER_INVALID_MODEL,
                      "the file is cut short, damaged or not ONNX: %s cannot be read past byte %zu "
                      "of its %zu; fetch or export it again",
                      what, position, message.size);
    }
  }
  return FER_OK;
}

bool fer_message_next(fer_string* rest, int number, fer_string* out_bytes) {
  field next = {0};
  while (take_field_numbered(rest, number, &next)) {
    if (next.wire == FER_WIRE_BYTES) {
      *out_bytes = next.bytes;
      return true;
    }
  }
  return false;
}

size_t fer_message_count(fer_string message, int number) {
  size_t count = 0;
  for (fer_string bytes; fer_message_next(&message, number, &bytes);) {
    count++;
  }
  return count;
}

fer_string fer_message_bytes(fer_string message, int number) {
  fer_string last = {0};
  for (fer_string bytes; fer_message_next(&message, number, &bytes);) {
    last = bytes;
  }
  return last;
}

bool fer_message_number(fer_string message, int number, fer_wire wire, uint64_t* out_bits) {
  bool found = false;
  field next = {0};
  while (take_field_numbered(&message, number, &next)) {
    if (next.wire == wire) {
      *out_bits = next.bits;
      found = true;
    }
  }
  return found;
}

int64_t fer_message_integer(fer_string message, int number, int64_t fallback) {
  uint64_t bits = 0;
  return fer_message_number(message, number, FER_WIRE_VARINT, &bits) ? (int64_t)bits : fallback;
}

/* Adds the numbers in a packed run to `count`; false if it ends inside one. */
static bool count_packed(fer_string packed, fer_wire wire, size_t* count) {
  if (wire != FER_WIRE_VARINT) {
    *count += packed.size / fixed_size(wire);
    return packed.size % fixed_size(wire) == 0;
  }
  for (uint64_t bits = 0; take_varint(&packed, &bits);) {
    ++*count;
  }
  return packed.size == 0;
}

fer_status fer_numbers_open(fer_string message, int number, fer_wire wire,
                            fer_numbers* out_numbers) {
  *out_numbers = (fer_numbers){.rest = message, .number = number, .wire = wire};
  field next = {0};
  while (take_field_numbered(&message, number, &next)) {
    if (next.wire == wire) {
      out_numbers->count++;
    } else if (next.wire == FER_WIRE_BYTES &&
               !count_packed(next.bytes, wire, &out_numbers->count)) {
      return fer_fail(FER_INVALID_MODEL, "the file is damaged: a list ends inside a number");
    }
  }
  return FER_OK;
}

uint64_t fer_numbers_next(fer_numbers* numbers) {
  uint64_t bits = 0;
  while (!take_number(&numbers->packed, numbers->wire, &bits)) {
    field next = {0};
    if (!take_field_numbered(&numbers->rest, numbers->number, &next)) {
      return 0;
    }
    if (next.wire == numbers->wire) {
      return next.bits;
    }
    if (next.wire == FER_WIRE_BYTES) {
      numbers->packed = next.bytes;
    }
  }
  return bits;
}

bool fer_string_is(fer_string bytes, const char* text) {
  return bytes.size == strlen(text) &&
         (bytes.size == 0 || memcmp(bytes.bytes, text, bytes.size) == 0);
}
