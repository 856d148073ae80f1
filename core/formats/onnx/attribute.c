/* Attributes, and the Constant operator that is nothing but one. */
#include <string.h>

#include "core/formats/onnx/loader.h"

/* The oldest files leave the kind out, so the field that is present has to tell. */
static int64_t kind_of(fer_string message) {
  static const struct {
    int kind;
    int number;
    fer_wire wire;
  } fields[] = {
      {ONNX_KIND_FLOAT, ONNX_ATTRIBUTE_FLOAT, FER_WIRE_FIXED32},
      {ONNX_KIND_INT, ONNX_ATTRIBUTE_INT, FER_WIRE_VARINT},
      {ONNX_KIND_STRING, ONNX_ATTRIBUTE_STRING, FER_WIRE_BYTES},
      {ONNX_KIND_TENSOR, ONNX_ATTRIBUTE_TENSOR, FER_WIRE_BYTES},
      {ONNX_KIND_GRAPH, ONNX_ATTRIBUTE_GRAPH, FER_WIRE_BYTES},
      {ONNX_KIND_FLOATS, ONNX_ATTRIBUTE_FLOATS, FER_WIRE_FIXED32},
      {ONNX_KIND_INTS, ONNX_ATTRIBUTE_INTS, FER_WIRE_VARINT},
      {ONNX_KIND_STRINGS, ONNX_ATTRIBUTE_STRINGS, FER_WIRE_BYTES},
  };
  int64_t kind = fer_message_integer(message, ONNX_ATTRIBUTE_KIND, ONNX_KIND_UNDEFINED);
  for (size_t i = 0; kind == ONNX_KIND_UNDEFINED && i < FER_COUNT_OF(fields); i++) {
    uint64_t bits = 0;
    if (fer_message_number(message, fields[i].number, fields[i].wire, &bits) ||
        fer_message_count(message, fields[i].number) > 0) {
      kind = fields[i].kind;
    }
  }
  return kind;
}

/* A single number that is left out is zero. */
static fer_status read_numbers(fer_arena* arena, fer_string message, int number,
                               fer_attribute* attribute) {
  const fer_attribute_kind kind = attribute->kind;
  const bool is_float = kind == FER_ATTRIBUTE_FLOAT || kind == FER_ATTRIBUTE_FLOATS;
  const size_t size = is_float ? sizeof(float) : sizeof(int64_t);
  fer_numbers numbers;
  FER_TRY(
      fer_numbers_open(message, number, is_float ? FER_WIRE_FIXED32 : FER_WIRE_VARINT, &numbers));
  if (kind == FER_ATTRIBUTE_FLOATS || kind == FER_ATTRIBUTE_INTS) {
    attribute->count = numbers.count;
  }
  void* items = NULL;
  FER_TRY(fer_arena_allocate(arena, attribute->count, size, (void*)&items));
  for (size_t i = 0; i < attribute->count; i++) {
    const uint64_t bits = fer_numbers_next(&numbers);
    memcpy((char*)items + (i * size), &bits, size);
  }
  if (is_float) {
    attribute->floats = items;
  } else {
    attribute->integers = items;
  }
  return FER_OK;
}

static fer_status read_strings(fer_arena* arena, fer_string message, int number,
                               fer_attribute* attribute) {
  if (attribute->kind == FER_ATTRIBUTE_STRINGS) {
    attribute->count = fer_message_count(message, number);
  }
  fer_string* strings = NULL;
  FER_TRY(fer_arena_new(arena, attribute->count, &strings));
  for (size_t i = 0; i < attribute->count; i++) {
    fer_string text = {"", 0};
    fer_message_next(&message, number, &text);
    strings[i].size = text.size;
    FER_TRY(fer_arena_copy_text(arena, text.bytes, text.size, &strings[i].bytes));
  }
  attribute->strings = strings;
  return FER_OK;
}

static fer_status read_type(fer_arena* arena, fer_string message, fer_attribute* attribute) {
  fer_port* port = NULL;
  FER_TRY(fer_arena_new(arena, 1, &port));
  attribute->type = &port->type;
  return fer_onnx_read_type(arena, message, true, port);
}

/* Clears `out_kept` for lists of tensors, graphs and types, which no operator takes. */
static fer_status read_value(fer_owner* owner, fer_string message, fer_attribute* attribute,
                             bool* out_kept) {
  fer_loader* loader = owner->scope->loader;
  fer_arena* arena = &owner->scope->module->arena;
  switch (kind_of(message)) {
    case ONNX_KIND_FLOAT:
      attribute->kind = FER_ATTRIBUTE_FLOAT;
      return read_numbers(arena, message, ONNX_ATTRIBUTE_FLOAT, attribute);
    case ONNX_KIND_FLOATS:
      attribute->kind = FER_ATTRIBUTE_FLOATS;
      return read_numbers(arena, message, ONNX_ATTRIBUTE_FLOATS, attribute);
    case ONNX_KIND_INT:
      attribute->kind = FER_ATTRIBUTE_INT;
      return read_numbers(arena, message, ONNX_ATTRIBUTE_INT, attribute);
    case ONNX_KIND_INTS:
      attribute->kind = FER_ATTRIBUTE_INTS;
      return read_numbers(arena, message, ONNX_ATTRIBUTE_INTS, attribute);
    case ONNX_KIND_STRING:
      attribute->kind = FER_ATTRIBUTE_STRING;
      return read_strings(arena, message, ONNX_ATTRIBUTE_STRING, attribute);
    case ONNX_KIND_STRINGS:
      attribute->kind = FER_ATTRIBUTE_STRINGS;
      return read_strings(arena, message, ONNX_ATTRIBUTE_STRINGS, attribute);
    case ONNX_KIND_TENSOR:
      attribute->kind = FER_ATTRIBUTE_TENSOR;
      return fer_onnx_read_tensor(loader, fer_message_bytes(message, ONNX_ATTRIBUTE_TENSOR),
                                  owner->is_constant, &attribute->tensor);
    case ONNX_KIND_SPARSE_TENSOR:
      attribute->kind = FER_ATTRIBUTE_TENSOR;
      return fer_onnx_read_sparse(loader, fer_message_bytes(message, ONNX_ATTRIBUTE_SPARSE_TENSOR),
                                  &attribute->tensor);
    case ONNX_KIND_GRAPH:
      attribute->kind = FER_ATTRIBUTE_GRAPH;
      return fer_onnx_read_subgraph(owner, fer_message_bytes(message, ONNX_ATTRIBUTE_GRAPH),
                                    &attribute->graph);
    case ONNX_KIND_TYPE_PROTO:
      attribute->kind = FER_ATTRIBUTE_TYPE;
      return read_type(arena, fer_message_bytes(message, ONNX_ATTRIBUTE_TYPE_PROTO), attribute);
    case ONNX_KIND_UNDEFINED:
      return fer_fail(FER_INVALID_MODEL, "it has no value");
    default:
      loader->document->skipped_attribute = attribute->name;
      *out_kept = false;
      return FER_OK;
  }
}

static fer_status read_value_or_reference(fer_owner* owner, fer_string message,
                                          fer_attribute* attribute, bool* out_kept) {
  fer_scope* scope = owner->scope;
  if (fer_message_bytes(message, ONNX_ATTRIBUTE_REFERENCE).size > 0) {
    if (scope->function_opsets == NULL) {
      return fer_fail(FER_INVALID_MODEL, "it refers to a function's attribute, outside a function");
    }
    attribute->kind = FER_ATTRIBUTE_REFERENCE;
    return read_strings(&scope->module->arena, message, ONNX_ATTRIBUTE_REFERENCE, attribute);
  }
  FER_TRY(read_value(owner, message, attribute, out_kept));
  if (attribute->tensor == NULL) {
    return FER_OK;
  }
  /* A constant edge holds its own reference, so that its tensor goes when nothing reads it. */
  fer_arena* holder = owner->is_constant ? &scope->loader->scratch : &scope->module->arena;
  return fer_arena_defer(holder, fer_release, attribute->tensor);
}

static fer_status read_attribute(fer_owner* owner, fer_string message, fer_attribute** first) {
  FER_TRY(fer_message_check(message, "an attribute"));
  fer_arena* arena = &owner->scope->module->arena;
  fer_attribute* attribute = NULL;
  FER_TRY(fer_arena_new(arena, 1, &attribute));
  FER_TRY(
      fer_onnx_copy_name(arena, fer_message_bytes(message, ONNX_ATTRIBUTE_NAME), &attribute->name));
  fer_attribute** end = first;
  for (; *end != NULL; end = &(*end)->next) {
    if (fer_text_equal((*end)->name, attribute->name)) {
      return fer_fail(FER_INVALID_MODEL, "the attribute \"%.200s\" is given twice",
                      attribute->name);
    }
  }
  attribute->count = 1;
  bool kept = true;
  const fer_status status = read_value_or_reference(owner, message, attribute, &kept);
  if (status != FER_OK) {
    /* Every level of nesting would add to the message, and push its cause off the end. */
    return attribute->kind == FER_ATTRIBUTE_GRAPH
               ? status
               : fer_fail_within(status, "attribute \"%.200s\"", attribute->name);
  }
  if (kept) {
    *end = attribute;
  }
  return FER_OK;
}

fer_status fer_onnx_read_attributes(fer_owner* owner, fer_string message, int number,
                                    fer_attribute** out_first) {
  *out_first = NULL;
  int count = 0;
  for (fer_string item; fer_message_next(&message, number, &item);) {
    if (++count > FER_MAX_ATTRIBUTES) {
      return fer_fail(FER_INVALID_MODEL, "its attributes pass the limit of %d", FER_MAX_ATTRIBUTES);
    }
    FER_TRY(read_attribute(owner, item, out_first));
  }
  return FER_OK;
}

typedef struct constant_form {
  const char* name;
  fer_attribute_kind kind;
  fer_dtype dtype;
  int rank;
} constant_form;

static const constant_form* constant_form_of(const fer_attribute* attribute) {
  static const constant_form forms[] = {
      {"value", FER_ATTRIBUTE_TENSOR, FER_NO_DTYPE, 0},
      {"sparse_value", FER_ATTRIBUTE_TENSOR, FER_NO_DTYPE, 0},
      {"value_float", FER_ATTRIBUTE_FLOAT, FER_FLOAT32, 0},
      {"value_floats", FER_ATTRIBUTE_FLOATS, FER_FLOAT32, 1},
      {"value_int", FER_ATTRIBUTE_INT, FER_INT64, 0},
      {"value_ints", FER_ATTRIBUTE_INTS, FER_INT64, 1},
      {"value_string", FER_ATTRIBUTE_STRING, FER_STRING, 0},
      {"value_strings", FER_ATTRIBUTE_STRINGS, FER_STRING, 1},
  };
  for (size_t i = 0; i < FER_COUNT_OF(forms); i++) {
    if (attribute->kind == forms[i].kind && fer_text_equal(attribute->name, forms[i].name)) {
      return &forms[i];
    }
  }
  return NULL;
}

static const void* items_of(const fer_attribute* attribute, fer_dtype dtype) {
  if (dtype == FER_FLOAT32) {
    return attribute->floats;
  }
  return dtype == FER_INT64 ? (const void*)attribute->integers : (const void*)attribute->strings;
}

fer_status fer_onnx_constant_edge(fer_module* module, const char* name,
                                  const fer_attribute* attributes, fer_edge** out_edge) {
  const fer_attribute* value = NULL;
  int value_count = 0;
  for (const fer_attribute* attribute = attributes; attribute != NULL;
       attribute = attribute->next) {
    if (constant_form_of(attribute) != NULL) {
      value = attribute;
      value_count++;
    }
  }
  if (value_count != 1) {
    return fer_fail(FER_INVALID_MODEL,
                    "it needs exactly one of value, sparse_value, value_float(s), value_int(s) and "
                    "value_string(s), of the matching kind, and has %d",
                    value_count);
  }
  if (value->tensor != NULL) {
    return fer_edge_new_constant(module, name, value->tensor, out_edge);
  }
  const constant_form* form = constant_form_of(value);
  const fer_shape shape = {form->rank, {(fer_dim)value->count}};
  fer_tensor* tensor = NULL;
  FER_TRY(fer_tensor_new_from(module->pool, FER_FOR_WEIGHTS, form->dtype, &shape,
                              items_of(value, form->dtype), &tensor));
  const fer_status status = fer_edge_new_constant(module, name, tensor, out_edge);
  fer_release(tensor);
  return status;
}
