/* A node that repeats an earlier one of its graph is replaced by that. The two must agree in type,
 * place, attributes, inputs and which outputs they have; short constants count by their contents.
 * Shape arithmetic counts by its symbolic result instead, however that was reached.
 * Random and custom operators, and nodes with subgraphs, may differ from call to call and stay. */
#include <string.h>

#include "core/graph/builder.h"
#include "core/passes/simplify.h"

enum { LONGEST_COMPARED_TENSOR = 256 }; /* bytes */

/* Collects the bytes that stand for a node. With NULL `bytes` it only counts them. */
typedef struct key {
  char* bytes;
  size_t size;
} key;

static void add_bytes(key* self, const void* bytes, size_t size) {
  if (self->bytes != NULL && size != 0) {
    memcpy(self->bytes + self->size, bytes, size);
  }
  self->size += size;
}

static void add_number(key* self, uint64_t number) { add_bytes(self, &number, sizeof(number)); }

static void add_counted(key* self, const void* bytes, size_t size) {
  add_number(self, size);
  add_bytes(self, bytes, size);
}

static void add_type(key* self, fer_dtype dtype, const fer_shape* shape) {
  add_number(self, (uint64_t)dtype);
  add_counted(self, shape->dims, (size_t)shape->rank * sizeof(fer_dim));
}

/* `identity` stands for the value when there is no tensor, or it is too long to compare. */
static void add_value(key* self, const fer_tensor* tensor, const void* identity) {
  if (tensor == NULL || tensor->dtype == FER_STRING ||
      fer_tensor_bytes(tensor) > LONGEST_COMPARED_TENSOR) {
    add_number(self, FER_NO_DTYPE);
    add_number(self, (uintptr_t)identity);
    return;
  }
  add_type(self, tensor->dtype, &tensor->shape);
  add_bytes(self, tensor->data, fer_tensor_bytes(tensor));
}

static void add_attribute(key* self, const fer_attribute* attribute) {
  add_counted(self, attribute->name, strlen(attribute->name));
  add_number(self, attribute->kind);
  add_number(self, attribute->count);
  switch (attribute->kind) {
    case FER_ATTRIBUTE_INT:
    case FER_ATTRIBUTE_INTS:
      add_bytes(self, attribute->integers, attribute->count * sizeof(int64_t));
      break;
    case FER_ATTRIBUTE_FLOAT:
    case FER_ATTRIBUTE_FLOATS:
      add_bytes(self, attribute->floats, attribute->count * sizeof(float));
      break;
    case FER_ATTRIBUTE_STRING:
    case FER_ATTRIBUTE_STRINGS:
      for (size_t index = 0; index < attribute->count; index++) {
        add_counted(self, attribute->strings[index].bytes, attribute->strings[index].size);
      }
      break;
    case FER_ATTRIBUTE_TENSOR:
      add_value(self, attribute->tensor, attribute->tensor);
      break;
    default:
      add_value(self, NULL, attribute);
  }
}

/* The node's only output, if each of its elements is a number or an expression of sizes. */
static const fer_fact* symbolic_result(const fer_node* node) {
  const fer_edge* output = node->output_count == 1 ? node->outputs[0] : NULL;
  if (output == NULL || output->fact.elements == NULL) {
    return NULL;
  }
  for (int64_t index = 0; index < fer_shape_count(fer_edge_shape(output)); index++) {
    if (output->fact.elements[index] == FER_DIM_UNKNOWN) {
      return NULL;
    }
  }
  return &output->fact;
}

static void add_node(key* self, const fer_node* node) {
  const fer_fact* result = symbolic_result(node);
  add_number(self, (uintptr_t)node->place);
  add_number(self, result != NULL ? 0 : (uintptr_t)node->op);
  if (result != NULL) {
    add_type(self, result->type.dtype, &result->type.shape);
    add_bytes(self, result->elements,
              (size_t)fer_shape_count(&result->type.shape) * sizeof(fer_dim));
    return;
  }
  add_number(self, node->widened);
  add_number(self, (uint64_t)node->input_count);
  add_number(self, (uint64_t)node->output_count);
  for (int index = 0; index < node->input_count; index++) {
    add_value(self, fer_node_constant(node, index), fer_node_input(node, index));
  }
  for (int index = 0; index < node->output_count; index++) {
    add_number(self, node->outputs[index] != NULL);
  }
  for (const fer_attribute* next = node->attributes; next != NULL; next = next->next) {
    add_attribute(self, next);
  }
}

static bool is_repeatable(const fer_node* node) {
  return !node->custom && (node->op->flags & FER_OP_RANDOM) == 0 &&
         fer_node_next_subgraph(node, NULL) == NULL;
}

static fer_status merge_node(fer_arena* arena, fer_table* seen, fer_node* node) {
  key measured = {0};
  key written = {0};
  add_node(&measured, node);
  FER_TRY(fer_arena_new(arena, measured.size, &written.bytes));
  add_node(&written, node);
  const fer_node* earlier = fer_table_find(seen, written.bytes, written.size);
  if (earlier == NULL) {
    return fer_table_put(seen, arena, written.bytes, written.size, node);
  }
  fer_builder builder = fer_builder_before(node);
  return fer_builder_replace_all(&builder, earlier->outputs, earlier->output_count);
}

fer_status fer_merge_duplicates(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  fer_arena arena = fer_arena_make(graph->module->pool, FER_FOR_SCRATCH);
  fer_table seen = {0};
  fer_status status = FER_OK;
  for (fer_node* node = graph->first; node != NULL && status == FER_OK; node = node->next) {
    if (is_repeatable(node)) {
      status = merge_node(&arena, &seen, node);
    }
  }
  fer_arena_clear(&arena);
  return status;
}
