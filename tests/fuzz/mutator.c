/* Changes one field somewhere in an ONNX file and keeps the lengths around it right, so that most
 * mutants get past the reader. */
#include <math.h>
#include <string.h>

#include "core/formats/onnx/protobuf.h"
#include "core/formats/onnx/schema.h"
#include "tests/support/sample_inputs.h"

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

enum { CAPACITY = 1 << 16, MOST_DEPTH = 16, LEAF_WEIGHT = 2 };

typedef enum kind {
  LEAF,
  MODEL,
  OPSET,
  GRAPH,
  FUNCTION,
  NODE,
  ATTRIBUTE,
  TENSOR,
  VALUE,
  TYPE,
  TENSOR_TYPE,
  SHAPE,
  DIMENSION,
  KIND_COUNT,
} kind;

/* Which fields hold messages, and how often each is chosen. */
static const struct nesting {
  kind outer;
  int number;
  kind inner;
  int weight;
} nestings[] = {
    {MODEL, ONNX_MODEL_GRAPH, GRAPH, 120},
    {MODEL, ONNX_MODEL_OPSET_IMPORT, OPSET, 6},
    {MODEL, ONNX_MODEL_FUNCTION, FUNCTION, 60},
    {FUNCTION, ONNX_FUNCTION_NODE, NODE, 20},
    {GRAPH, ONNX_GRAPH_NODE, NODE, 40},
    {GRAPH, ONNX_GRAPH_INITIALIZER, TENSOR, 16},
    {GRAPH, ONNX_GRAPH_INPUT, VALUE, 16},
    {GRAPH, ONNX_GRAPH_OUTPUT, VALUE, 2},
    {NODE, ONNX_NODE_ATTRIBUTE, ATTRIBUTE, 16},
    {ATTRIBUTE, ONNX_ATTRIBUTE_NAME, LEAF, 1},
    {ATTRIBUTE, ONNX_ATTRIBUTE_KIND, LEAF, 0},
    {ATTRIBUTE, ONNX_ATTRIBUTE_INT, LEAF, 10},
    {ATTRIBUTE, ONNX_ATTRIBUTE_FLOAT, LEAF, 10},
    {ATTRIBUTE, ONNX_ATTRIBUTE_INTS, LEAF, 10},
    {ATTRIBUTE, ONNX_ATTRIBUTE_TENSOR, TENSOR, 20},
    {ATTRIBUTE, ONNX_ATTRIBUTE_GRAPH, GRAPH, 40},
    {TENSOR, ONNX_TENSOR_RAW_DATA, LEAF, 20},
    {VALUE, ONNX_VALUE_TYPE, TYPE, 60},
    {TYPE, ONNX_TYPE_TENSOR, TENSOR_TYPE, 20},
    {TENSOR_TYPE, ONNX_TYPE_SHAPE, SHAPE, 10},
    {SHAPE, ONNX_SHAPE_DIM, DIMENSION, 2},
};

typedef struct field {
  int number;
  fer_wire wire;
  fer_string whole;
  fer_string body;
} field;

typedef struct writer {
  char bytes[CAPACITY];
  size_t size;
} writer;

static uint64_t state;

/* Fields met lately in each kind of message, from whichever input: the stock for grafts. */
enum { STOCK_COUNT = 64, STOCK_BYTES = 256 };
static struct stock_item {
  char bytes[STOCK_BYTES];
  size_t size;
} stock[KIND_COUNT][STOCK_COUNT];

static size_t draw(size_t count) { return next_random(&state) % count; }

static void put(writer* out, const void* bytes, size_t size) {
  if (size > 0 && size <= CAPACITY - out->size) {
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
  }
}

static void put_varint(writer* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) {
    put(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
  }
  put(out, &(uint8_t){(uint8_t)value}, 1);
}

static uint64_t take_varint(fer_string* rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
    const uint8_t byte = (uint8_t)*rest->bytes++;
    rest->size--;
    value |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80) {
      break;
    }
  }
  return value;
}

/* The message has passed fer_message_check(). */
static field take_field(fer_string* rest) {
  const char* start = rest->bytes;
  const uint64_t tag = take_varint(rest);
  field taken = {.number = (int)(tag >> 3), .wire = (fer_wire)(tag & 7)};
  size_t size = taken.wire == FER_WIRE_FIXED32 ? 4 : 8;
  if (taken.wire == FER_WIRE_BYTES) {
    size = take_varint(rest);
  } else if (taken.wire == FER_WIRE_VARINT) {
    fer_string after = *rest;
    take_varint(&after);
    size = rest->size - after.size;
  }
  taken.body = (fer_string){rest->bytes, size};
  *rest = (fer_string){rest->bytes + size, rest->size - size};
  taken.whole = (fer_string){start, (size_t)(rest->bytes - start)};
  return taken;
}

static struct nesting nesting_of(kind outer, const field* inner) {
  for (size_t index = 0; index < FER_COUNT_OF(nestings); index++) {
    if (nestings[index].outer == outer && nestings[index].number == inner->number) {
      return nestings[index];
    }
  }
  return (struct nesting){outer, inner->number, LEAF, LEAF_WEIGHT};
}

static uint64_t odd_integer(uint64_t near) {
  static const int powers[] = {7, 8, 15, 16, 20, 30, 31, 32, 40, 48, 61, 62, 63};
  const uint64_t power = (uint64_t)1 << powers[draw(FER_COUNT_OF(powers))];
  const uint64_t choices[] = {0,        1,        near + 1, near - 1,  0 - draw(5), draw(8),
                              draw(30), draw(70), power,    power - 1, 0 - power};
  return choices[draw(FER_COUNT_OF(choices))];
}

static float odd_float(void) {
  static const float choices[] = {0, -1, 0.5F, 3, 1e-9F, 1e9F, 1e30F, -1e30F, INFINITY, NAN};
  return choices[draw(FER_COUNT_OF(choices))];
}

/* Overwrites one element with an odd number of some type. */
static void change_element(writer* body) {
  const size_t width = body->size % 8 == 0 && draw(3) > 0 ? 8 : 4;
  char* element = body->bytes + (draw(body->size / width) * width);
  const uint64_t integer = odd_integer((uint8_t)*element);
  const float real = odd_float();
  memcpy(element, width == 8 || draw(2) == 0 ? (const void*)&integer : &real, width);
}

static void change_leaf(kind outer, const field* chosen, writer* body) {
  if (chosen->wire == FER_WIRE_VARINT) {
    fer_string digits = chosen->body;
    put_varint(body, odd_integer(take_varint(&digits)));
    return;
  }
  put(body, chosen->body.bytes, chosen->body.size);
  const bool is_data = outer == TENSOR && chosen->number == ONNX_TENSOR_RAW_DATA;
  if (chosen->wire != FER_WIRE_BYTES || (is_data && body->size >= 4)) {
    change_element(body);
  } else if (outer == DIMENSION) {
    body->bytes[0] = '\0';
    fer_text_append(body->bytes, CAPACITY, "%llu", (unsigned long long)odd_integer(2));
    body->size = strlen(body->bytes);
  } else {
    body->size = LLVMFuzzerMutate((uint8_t*)body->bytes, body->size, CAPACITY / 2);
  }
}

static void mutate(kind outer, fer_string message, int depth, writer* out);

static void put_changed(kind outer, const field* chosen, int depth, writer* out) {
  static writer bodies[MOST_DEPTH + 1];
  writer* body = &bodies[depth];
  body->size = 0;
  const kind inner = nesting_of(outer, chosen).inner;
  if (inner != LEAF && chosen->wire == FER_WIRE_BYTES && depth < MOST_DEPTH) {
    mutate(inner, chosen->body, depth + 1, body);
  } else {
    change_leaf(outer, chosen, body);
  }
  put_varint(out, ((uint64_t)chosen->number << 3) | chosen->wire);
  if (chosen->wire == FER_WIRE_BYTES) {
    put_varint(out, body->size);
  }
  put(out, body->bytes, body->size);
}

/* Drops, repeats or changes the field, or grafts one from the stock after it. */
static void put_mutant(kind outer, const field* chosen, int depth, writer* out) {
  struct stock_item* item = &stock[outer][draw(STOCK_COUNT)];
  const size_t choice = draw(outer == NODE || outer == SHAPE ? 8 : 40);
  if (choice > 2 || outer == MODEL) {
    put_changed(outer, chosen, depth, out);
  } else if (choice > 0) {
    put(out, chosen->whole.bytes, chosen->whole.size);
    const fer_string added = choice == 1 ? chosen->whole : (fer_string){item->bytes, item->size};
    put(out, added.bytes, added.size);
  }
  if (chosen->whole.size <= STOCK_BYTES) {
    memcpy(item->bytes, chosen->whole.bytes, chosen->whole.size);
    item->size = chosen->whole.size;
  }
}

static void mutate(kind outer, fer_string message, int depth, writer* out) {
  field chosen = {0};
  size_t total = 0;
  const bool is_whole = fer_message_check(message, "") == FER_OK;
  for (fer_string rest = message; is_whole && rest.size > 0;) {
    const field next = take_field(&rest);
    const size_t weight = (size_t)nesting_of(outer, &next).weight;
    total += weight;
    if (weight > 0 && draw(total) < weight) {
      chosen = next;
    }
  }
  if (total == 0) {
    const struct stock_item* item = &stock[outer][draw(STOCK_COUNT)];
    put(out, item->bytes, item->size);
    return;
  }
  const size_t before = (size_t)(chosen.whole.bytes - message.bytes);
  put(out, message.bytes, before);
  put_mutant(outer, &chosen, depth, out);
  put(out, chosen.whole.bytes + chosen.whole.size, message.size - before - chosen.whole.size);
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  static writer mutant;
  state = seed;
  mutant.size = 0;
  if (draw(16) > 0) {
    mutate(MODEL, (fer_string){(const char*)data, size}, 0, &mutant);
  }
  if (mutant.size == 0 || mutant.size > capacity) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
  memcpy(data, mutant.bytes, mutant.size);
  return mutant.size;
}
