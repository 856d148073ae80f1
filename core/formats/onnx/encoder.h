/* Writes the protobuf wire format as a stream.
 *
 * A message starts with its length, so make the same calls twice: once to measure, and once more
 * after fer_encoder_start_writing(). The first failure is kept in `status`, or in the draft's. */
#ifndef FERRULE_CORE_FORMATS_ONNX_ENCODER_H
#define FERRULE_CORE_FORMATS_ONNX_ENCODER_H

#include "core/base/arena.h"
#include "core/base/file_writing.h"

typedef struct fer_encoder {
  fer_arena* arena;
  fer_status status;
  fer_draft* draft; /* NULL while measuring */
  uint64_t size;    /* as measured */
  struct fer_encoded_message* messages;
  size_t message_count; /* begun so far */
  size_t open_message;
} fer_encoder;

void fer_encoder_start_writing(fer_encoder* encoder, fer_draft* draft);

void fer_encode_integer(fer_encoder* encoder, int number, int64_t value);
void fer_encode_float(fer_encoder* encoder, int number, float value);
void fer_encode_bytes(fer_encoder* encoder, int number, const void* bytes, size_t size);
void fer_encode_text(fer_encoder* encoder, int number, const char* text);

/* The fields between the two make a nested message. */
void fer_encode_begin(fer_encoder* encoder, int number);
void fer_encode_end(fer_encoder* encoder);

#endif
