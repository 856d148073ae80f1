/* The protobuf wire format, read in place. A message is a fer_string.
 *
 * No function reads outside the message, whatever it holds. Only fer_message_check() reports
 * damage; the others stop at it, so check a message before taking fields from it. As in protobuf
 * itself, a field of an unexpected wire type is ignored, and of a repeated single field the last
 * one wins. */
#ifndef FERRULE_CORE_FORMATS_ONNX_PROTOBUF_H_
#define FERRULE_CORE_FORMATS_ONNX_PROTOBUF_H_

#include "core/base/text.h"

typedef enum fer_wire {
  FER_WIRE_VARINT = 0,
  FER_WIRE_FIXED64 = 1,
  FER_WIRE_BYTES = 2,
  FER_WIRE_FIXED32 = 5,
} fer_wire;

/* Fails unless the message is a whole number of fields. Nested messages are not entered. */
FER_MUST_CHECK fer_status fer_message_check(fer_string message, const char* what);

/* Gives the next string or message with that field number, and moves `rest` past it. */
bool fer_message_next(fer_string* rest, int number, fer_string* out_bytes);

/* How many fer_message_next() would give. */
size_t fer_message_count(fer_string message, int number);

/* A single string or message. Its `bytes` are NULL if it is absent. */
fer_string fer_message_bytes(fer_string message, int number);

/* A single number's bits. */
bool fer_message_number(fer_string message, int number, fer_wire wire, uint64_t* out_bits);
int64_t fer_message_integer(fer_string message, int number, int64_t fallback);

/* The numbers of a repeated field, packed or not, in any mixture. */
typedef struct fer_numbers {
  fer_string rest;
  int number;
  fer_wire wire;
  size_t count;
  fer_string packed; /* what is left of the current packed run */
} fer_numbers;

/* Checks and counts them. */
FER_MUST_CHECK fer_status fer_numbers_open(fer_string message, int number, fer_wire wire,
                                           fer_numbers* out_numbers);

/* The bits of the next one; call it `count` times. */
uint64_t fer_numbers_next(fer_numbers* numbers);

/* Whether `bytes` are exactly the NUL-terminated `text`. */
bool fer_string_is(fer_string bytes, const char* text);

#endif
