#include "core/graph/builder.h"

#include <string.h>

#include "core/graph/convert.h"

fer_builder fer_builder_before(fer_node* anchor) { return (fer_builder){anchor, FER_OK}; }

static fer_module* module_of(const fer_builder* builder) { return builder->anchor->graph->module; }

static fer_status add_node(const fer_builder* builder, const char* type, fer_edge* const* inputs,
                           int input_count, int output_count, fer_node** out_node) {
  fer_node* anchor = builder->anchor;
  fer_module* module = module_of(builder);
  fer_node* node = NULL;
  FER_TRY(fer_node_new(module, type, anchor->name, input_count, output_count, &node));
  for (int index = 0; index < output_count; index++) {
    fer_edge* output = NULL;
    FER_TRY(fer_edge_new(module, anchor->name, &output));
    fer_node_set_output(node, index, output);
  }
  for (int index = 0; index < input_count; index++) {
    fer_use_set(&node->inputs[index], inputs[index]);
  }
  node->place = anchor->place;
  fer_graph_insert(anchor->graph, anchor, node);
  *out_node = node;
  return FER_OK;
}

fer_node* fer_build_node(fer_builder* builder, const char* type, fer_edge* const* inputs,
                         int input_count, int output_count) {
  fer_node* node = NULL;
  if (builder->status == FER_OK) {
    builder->status = add_node(builder, type, inputs, input_count, output_count, &node);
  }
  return node;
}

fer_edge* fer_build_single(fer_builder* builder, const char* type, fer_edge* const* inputs,
                           int input_count) {
  const fer_node* node = fer_build_node(builder, type, inputs, input_count, 1);
  return node != NULL ? node->outputs[0] : NULL;
}

/* `data` is NULL for undefined contents. */
static fer_status add_constant(const fer_builder* builder, fer_dtype dtype, const fer_shape* shape,
                               const void* data, fer_edge** out_edge) {
  fer_module* module = module_of(builder);
  fer_tensor* tensor = NULL;
  FER_TRY(data != NULL
              ? fer_tensor_new_from(module->pool, FER_FOR_WEIGHTS, dtype, shape, data, &tensor)
              : fer_tensor_new(module->pool, FER_FOR_WEIGHTS, dtype, shape, &tensor));
  const fer_status status = fer_edge_new_constant(module, builder->anchor->name, tensor, out_edge);
  fer_release(tensor);
  return status;
}

fer_edge* fer_build_constant(fer_builder* builder, fer_dtype dtype, const fer_shape* shape,
                             const void* data) {
  fer_edge* edge = NULL;
  if (builder->status == FER_OK) {
    builder->status = add_constant(builder, dtype, shape, data, &edge);
  }
  return edge;
}

fer_edge* fer_build_blank(fer_builder* builder, fer_dtype dtype, const fer_shape* shape) {
  return fer_build_constant(builder, dtype, shape, NULL);
}

fer_edge* fer_build_scalar(fer_builder* builder, fer_dtype dtype, double value) {
  const fer_dtype_set not_real =
      FER_ONLY(FER_STRING) | FER_ONLY(FER_COMPLEX64) | FER_ONLY(FER_COMPLEX128);
  if (builder->status == FER_OK && !fer_dtype_in(dtype, FER_ALL_DTYPES & ~not_real)) {
    builder->status = fer_node_fail(builder->anchor, FER_INVALID_MODEL, "needs numbers, not %s",
                                    fer_dtype_name(dtype));
  }
  fer_edge* edge = fer_build_blank(builder, dtype, &(fer_shape){0});
  if (edge != NULL) {
    fer_store_double(dtype, edge->constant->data, 0, value);
  }
  return edge;
}

fer_edge* fer_build_integers(fer_builder* builder, const int64_t* values, size_t count) {
  return fer_build_constant(builder, FER_INT64, &FER_SHAPE((int64_t)count), values);
}

fer_edge* fer_build_cast(fer_builder* builder, fer_edge* input, fer_dtype dtype) {
  fer_edge* output = fer_build(builder, "Cast", input);
  fer_set_integer(builder, fer_built(output), "to", dtype);
  return output;
}

fer_edge* fer_build_transpose(fer_builder* builder, fer_edge* input, const int64_t* order,
                              size_t rank) {
  fer_edge* output = fer_build(builder, "Transpose", input);
  fer_set_integers(builder, fer_built(output), "perm", order, rank);
  return output;
}

void fer_set_input(fer_builder* builder, fer_node* node, int index, fer_edge* edge) {
  if (builder->status == FER_OK) {
    builder->status = fer_node_set_input(node, index, edge);
  }
}

/* A copy in the module's arena; NULL after a failure. */
static void* keep(fer_builder* builder, const void* items, size_t count, size_t item_size) {
  void* copy = NULL;
  if (builder->status == FER_OK) {
    builder->status =
        fer_arena_allocate(&module_of(builder)->arena, count, item_size, (void*)&copy);
  }
  if (copy != NULL && count > 0) {
    memcpy(copy, items, count * item_size);
  }
  return copy;
}

static void put(fer_builder* builder, fer_node* node, const fer_attribute* attribute) {
  if (builder->status == FER_OK) {
    builder->status = fer_node_put_attribute(module_of(builder), node, attribute);
  }
}

void fer_set_integer(fer_builder* builder, fer_node* node, const char* name, int64_t value) {
  const int64_t* copy = keep(builder, &value, 1, sizeof value);
  put(builder, node, &(fer_attribute){name, FER_ATTRIBUTE_INT, 1, .integers = copy});
}

void fer_set_float(fer_builder* builder, fer_node* node, const char* name, float value) {
  const float* copy = keep(builder, &value, 1, sizeof value);
  put(builder, node, &(fer_attribute){name, FER_ATTRIBUTE_FLOAT, 1, .floats = copy});
}

void fer_set_string(fer_builder* builder, fer_node* node, const char* name, const char* value) {
  const size_t size = strlen(value);
  const fer_string string = {keep(builder, value, size + 1, 1), size};
  const fer_string* copy = keep(builder, &string, 1, sizeof string);
  put(builder, node, &(fer_attribute){name, FER_ATTRIBUTE_STRING, 1, .strings = copy});
}

void fer_set_integers(fer_builder* builder, fer_node* node, const char* name, const int64_t* values,
                      size_t count) {
  const int64_t* copy = keep(builder, values, count, sizeof *values);
  put(builder, node, &(fer_attribute){name, FER_ATTRIBUTE_INTS, count, .integers = copy});
}

void fer_set_floats(fer_builder* builder, fer_node* node, const char* name, const float* values,
                    size_t count) {
  const float* copy = keep(builder, values, count, sizeof *values);
  put(builder, node, &(fer_attribute){name, FER_ATTRIBUTE_FLOATS, count, .floats = copy});
}

void fer_copy_attributes(fer_builder* builder, fer_node* to, const fer_node* from) {
  for (const fer_attribute* attribute = from->attributes; attribute != NULL;
       attribute = attribute->next) {
    put(builder, to, attribute);
  }
}

void fer_move_attribute_to_input(fer_builder* builder, const char* name, int index) {
  fer_node* node = builder->anchor;
  const fer_attribute* attribute = fer_node_attribute(node, name);
  if (attribute == NULL || builder->status != FER_OK) {
    return;
  }
  if (attribute->kind != FER_ATTRIBUTE_INTS) {
    builder->status =
        fer_node_fail(node, FER_INVALID_MODEL, "attribute \"%s\" must be of kind ints", name);
    return;
  }
  fer_set_input(builder, node, index,
                fer_build_integers(builder, attribute->integers, attribute->count));
  fer_node_remove_attribute(node, name);
}

fer_status fer_builder_replace_all(fer_builder* builder, fer_edge* const* results, int count) {
  FER_TRY(builder->status);
  fer_node* anchor = builder->anchor;
  for (int index = 0; index < anchor->output_count; index++) {
    const fer_edge* output = anchor->outputs[index];
    if (output != NULL && output->use_count > 0 && (index >= count || results[index] == NULL)) {
      return fer_node_fail(anchor, FER_UNSUPPORTED,
                           "output %d is not available with these inputs and attributes", index);
    }
  }
  for (int index = 0; index < anchor->output_count && index < count; index++) {
    if (anchor->outputs[index] != NULL) {
      fer_edge_replace(anchor->outputs[index], results[index]);
    }
  }
  fer_node_remove(anchor);
  return FER_OK;
}

fer_status fer_builder_replace(fer_builder* builder, fer_edge* result) {
  return fer_builder_replace_all(builder, &result, 1);
}
