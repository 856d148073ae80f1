#include "core/ops/column.h"

#include <string.h>

fer_column fer_column_of(const fer_attribute* attribute) {
  if (attribute == NULL) {
    return (fer_column){0};
  }
  const int64_t count = (int64_t)attribute->count;
  switch (attribute->kind) {
    case FER_ATTRIBUTE_INT:
    case FER_ATTRIBUTE_INTS:
      return (fer_column){FER_INT64, count, attribute->integers};
    case FER_ATTRIBUTE_FLOAT:
    case FER_ATTRIBUTE_FLOATS:
      return (fer_column){FER_FLOAT32, count, attribute->floats};
    case FER_ATTRIBUTE_STRING:
    case FER_ATTRIBUTE_STRINGS:
      return (fer_column){FER_STRING, count, attribute->strings};
    case FER_ATTRIBUTE_TENSOR:
      return (fer_column){attribute->tensor->dtype, attribute->tensor->count,
                          attribute->tensor->data};
    default:
      return (fer_column){0};
  }
}

static bool is_named(const char* name, const char* prefix) {
  static const char* const suffixes[] = {"",         "_ints",   "_int64s",   "_floats",
                                         "_strings", "_tensor", "_as_tensor"};
  if (strncmp(name, prefix, strlen(prefix)) != 0) {
    return false;
  }
  for (size_t i = 0; i < FER_COUNT_OF(suffixes); i++) {
    if (fer_text_equal(name + strlen(prefix), suffixes[i])) {
      return true;
    }
  }
  return false;
}

fer_status fer_node_column(const fer_node* node, const char* prefix, fer_column* out_column) {
  const fer_attribute* found = NULL;
  for (const fer_attribute* each = node->attributes; each != NULL; each = each->next) {
    if (!is_named(each->name, prefix) || fer_column_of(each).count == 0) {
      continue;
    }
    if (found != NULL) {
      return fer_node_fail(node, FER_INVALID_MODEL, "only one of %s and %s may be set", found->name,
                           each->name);
    }
    found = each;
  }
  *out_column = fer_column_of(found);
  if (found != NULL && !fer_dtype_in(out_column->dtype, FER_NUMBERS | FER_ONLY(FER_STRING))) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s cannot hold %s", found->name,
                         fer_dtype_name(out_column->dtype));
  }
  return FER_OK;
}

fer_status fer_node_required_column(const fer_node* node, const char* prefix,
                                    fer_column* out_column) {
  FER_TRY(fer_node_column(node, prefix, out_column));
  if (out_column->count == 0) {
    return fer_node_fail(node, FER_INVALID_MODEL, "one of the attributes %s* must hold values",
                         prefix);
  }
  return FER_OK;
}

fer_status fer_require_length(const fer_node* node, const char* what, int64_t count, int64_t wanted,
                              bool optional) {
  if (count != wanted && !(optional && count == 0)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s must have %lld items, not %lld", what,
                         (long long)wanted, (long long)count);
  }
  return FER_OK;
}
