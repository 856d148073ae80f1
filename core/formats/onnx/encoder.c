#include "core/formats/onnx/encoder.h"

#include <string.h>

#include "core/formats/onnx/protobuf.h"

typedef struct fer_encoded_message {
  uint64_t start;
  uint64_t size;
  size_t parent;
} message;

void fer_encoder_start_writing(fer_encoder* encoder, fer_draft* draft) {
  encoder->draft = draft;
  encoder->message_count = 0;
}

static void put(fer_encoder* encoder, const void* bytes, size_t size) {
  if (encoder->draft != NULL) {
    fer_draft_append(encoder->draft, bytes, size);
  } else {
    encoder->size += size;
  }
}

static void put_varint(fer_encoder* encoder, uint64_t value) {
  enum { LONGEST = 10, BITS = 7, MORE = 1 << BITS };
  uint8_t bytes[LONGEST];
  size_t size = 0;
  for (; value >= MORE; value >>= BITS) {
    bytes[size++] = (uint8_t)(value | MORE);
  }
  bytes[size++] = (uint8_t)value;
  put(encoder, bytes, size);
}

static void put_key(fer_encoder* encoder, int number, fer_wire wire) {
  put_varint(encoder, ((uint64_t)number << 3) | wire);
}

void fer_encode_integer(fer_encoder* encoder, int number, int64_t value) {
  put_key(encoder, number, FER_WIRE_VARINT);
  put_varint(encoder, (uint64_t)value);
}

void fer_encode_float(fer_encoder* encoder, int number, float value) {
  put_key(encoder, number, FER_WIRE_FIXED32);
  put(encoder, &value, sizeof value);
}

void fer_encode_bytes(fer_encoder* encoder, int number, const void* bytes, size_t size) {
  put_key(encoder, number, FER_WIRE_BYTES);
  put_varint(encoder, size);
  put(encoder, bytes, size);
}

void fer_encode_text(fer_encoder* encoder, int number, const char* text) {
  fer_encode_bytes(encoder, number, text, strlen(text));
}

void fer_encode_begin(fer_encoder* encoder, int number) {
  put_key(encoder, number, FER_WIRE_BYTES);
  if (encoder->draft != NULL) {
    put_varint(encoder, encoder->messages[encoder->message_count++].size);
    return;
  }
  if (encoder->status == FER_OK) {
    encoder->status = fer_arena_grow(encoder->arena, encoder->message_count, sizeof(message),
                                     (void*)&encoder->messages);
  }
  if (encoder->status == FER_OK) {
    encoder->messages[encoder->message_count] =
        (message){.start = encoder->size, .parent = encoder->open_message};
    encoder->open_message = encoder->message_count++;
  }
}

void fer_encode_end(fer_encoder* encoder) {
  if (encoder->draft == NULL && encoder->status == FER_OK) {
    message* ended = &encoder->messages[encoder->open_message];
    ended->size = encoder->size - ended->start;
    encoder->open_message = ended->parent;
    put_varint(encoder, ended->size);
  }
}
