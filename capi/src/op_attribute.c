/* What a custom operator's callbacks can ask of their node's attributes. */
#include <inttypes.h>

#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/op_call.h"
#include "core/graph/line.h"

static fer_attribute_type type_of(const fer_attribute* attribute) {
  static const fer_attribute_type types[] = {
      [FER_ATTRIBUTE_INT] = FER_ATTRIBUTE_TYPE_INT,
      [FER_ATTRIBUTE_INTS] = FER_ATTRIBUTE_TYPE_INTS,
      [FER_ATTRIBUTE_FLOAT] = FER_ATTRIBUTE_TYPE_FLOAT,
      [FER_ATTRIBUTE_FLOATS] = FER_ATTRIBUTE_TYPE_FLOATS,
      [FER_ATTRIBUTE_STRING] = FER_ATTRIBUTE_TYPE_STRING,
      [FER_ATTRIBUTE_STRINGS] = FER_ATTRIBUTE_TYPE_STRINGS,
      [FER_ATTRIBUTE_TENSOR] = FER_ATTRIBUTE_TYPE_TENSOR,
  };
  return attribute->kind < FER_COUNT_OF(types) ? types[attribute->kind] : FER_ATTRIBUTE_TYPE_OTHER;
}

static void describe(const fer_attribute* attribute, fer_attribute_info* out_info) {
  out_info->name = attribute->name;
  out_info->type = type_of(attribute);
  out_info->count = attribute->count;
}

fer_status fer_api_op_call_get_attribute(fer_op_call* call, uint64_t index,
                                         fer_attribute_info* out_info) {
  uint64_t count = 0;
  for (const fer_attribute* item = call->node->attributes; item != NULL; item = item->next) {
    if (!fer_attribute_is_line(item) && count++ == index) {
      describe(item, out_info);
    }
  }
  return fer_entry_check_index("attribute", index, count);
}

fer_status fer_api_op_call_find_attribute(fer_op_call* call, const char* name,
                                          fer_attribute_info* out_info) {
  const fer_attribute* attribute = fer_node_attribute(call->node, name);
  out_info->name = name;
  if (attribute != NULL) {
    describe(attribute, out_info);
  }
  return FER_OK;
}

/* `items` is NULL if the attribute is absent, or holds something else than `what`. */
static fer_status check_item(const char* name, const char* what, const void* items, uint64_t count,
                             uint64_t position) {
  if (items == NULL) {
    return fer_fail(FER_INVALID_MODEL, "it needs an attribute \"%s\" that holds %s", name, what);
  }
  if (position >= count) {
    return fer_fail(FER_INVALID_MODEL,
                    "attribute \"%s\" has %" PRIu64 " values, and none at position %" PRIu64, name,
                    count, position);
  }
  return FER_OK;
}

fer_status fer_api_op_call_get_integer(fer_op_call* call, const char* name, uint64_t position,
                                       int64_t fallback, int64_t* out_value) {
  const fer_attribute* attribute = fer_node_attribute(call->node, name);
  if (attribute != NULL) {
    FER_TRY(check_item(name, "integers", attribute->integers, attribute->count, position));
  }
  *out_value = attribute != NULL ? attribute->integers[position] : fallback;
  return FER_OK;
}

fer_status fer_api_op_call_get_float(fer_op_call* call, const char* name, uint64_t position,
                                     double fallback, double* out_value) {
  const fer_attribute* attribute = fer_node_attribute(call->node, name);
  if (attribute != NULL) {
    FER_TRY(check_item(name, "floats", attribute->floats, attribute->count, position));
  }
  *out_value = attribute != NULL ? attribute->floats[position] : fallback;
  return FER_OK;
}

static fer_strings strings_of(const fer_attribute* attribute) {
  if (attribute == NULL) {
    return (fer_strings){0};
  }
  const fer_tensor* tensor = attribute->tensor;
  if (tensor != NULL && tensor->dtype == FER_STRING) {
    return (fer_strings){tensor->data, (size_t)tensor->count};
  }
  return (fer_strings){attribute->strings, attribute->count};
}

fer_status fer_api_op_call_get_string(fer_op_call* call, const char* name, uint64_t position,
                                      const void** out_text, uint64_t* out_text_size) {
  const fer_strings strings = strings_of(fer_node_attribute(call->node, name));
  FER_TRY(check_item(name, "strings", strings.items, strings.count, position));
  *out_text = strings.items[position].bytes;
  *out_text_size = strings.items[position].size;
  return FER_OK;
}

fer_status fer_api_op_call_get_tensor(fer_op_call* call, const char* name,
                                      fer_operand_info* out_info) {
  const fer_tensor* tensor = fer_node_tensor(call->node, name);
  FER_TRY(check_item(name, "a tensor", tensor, 1, 0));
  fer_op_call_describe(tensor->dtype, &tensor->shape, tensor->data, out_info);
  return FER_OK;
}
