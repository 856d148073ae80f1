#include "core/runtime/kernel_table.h"

static bool has_op(const fer_kernel* kernel, const char* op) {
  return kernel->op[0] == op[0] && fer_text_equal(kernel->op, op);
}

static fer_dtype leading_dtype(const fer_node* node) {
  const fer_edge* edge = fer_node_input(node, 0);
  if (edge == NULL) {
    edge = fer_node_output(node, 0);
  }
  return edge != NULL ? fer_edge_dtype(edge) : FER_NO_DTYPE;
}

static bool accepts(const fer_kernel* kernel, const fer_node* node) {
  if (kernel->dtypes != 0 && !fer_dtype_in(leading_dtype(node), kernel->dtypes)) {
    return false;
  }
  return kernel->accepts == NULL || kernel->accepts(node);
}

const fer_kernel* fer_kernel_among(const fer_kernel* const* families, const fer_node* node) {
  for (const fer_kernel* const* family = families; *family != NULL; family++) {
    for (const fer_kernel* kernel = *family; kernel->op != NULL; kernel++) {
      if (has_op(kernel, node->type) && accepts(kernel, node)) {
        return kernel;
      }
    }
  }
  return NULL;
}

fer_dtype_set fer_kernel_dtypes_among(const fer_kernel* const* families, const char* op) {
  fer_dtype_set dtypes = 0;
  for (const fer_kernel* const* family = families; *family != NULL; family++) {
    for (const fer_kernel* kernel = *family; kernel->op != NULL; kernel++) {
      if (has_op(kernel, op)) {
        dtypes |= kernel->dtypes != 0 ? kernel->dtypes : FER_ALL_DTYPES;
      }
    }
  }
  return dtypes;
}
