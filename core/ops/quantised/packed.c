/* DequantizePacked. */
#include <inttypes.h>
#include <string.h>

#include "core/ops/families.h"
#include "core/ops/quantised/gguf.h"
#include "core/ops/rules.h"

fer_status fer_gguf_format_of(const fer_node* node, const fer_gguf_format** out_format) {
  static const char prefix[] = "gguf:";
  const char* name = fer_node_string(node, "format", "");
  const bool has_prefix = strncmp(name, prefix, sizeof prefix - 1) == 0;
  for (const fer_gguf_format* format = fer_gguf_formats; has_prefix && format->name != NULL;
       format++) {
    if (fer_text_equal(name + sizeof prefix - 1, format->name)) {
      *out_format = format;
      return FER_OK;
    }
  }
  return fer_node_fail(node, FER_INVALID_MODEL,
                       "\"%s\" is not a packed format, such as \"gguf:q4_0\"", name);
}

static fer_status packed_types(const fer_inference* inference) {
  fer_dtype dtype = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "output_dtype", FER_FLOAT32, &dtype));
  if (!fer_dtype_in(dtype, FER_FLOATS)) {
    return fer_reject(inference, "the output cannot be %s", fer_dtype_name(dtype));
  }
  fer_set_output_dtype(inference, 0, dtype);
  return FER_OK;
}

static fer_status packed_shape(const fer_inference* inference) {
  const fer_gguf_format* format = NULL;
  FER_TRY(fer_gguf_format_of(inference->node, &format));
  const fer_integers sizes = fer_node_integers(inference->node, "shape");
  if (sizes.count < 1 || sizes.count > FER_MAX_RANK) {
    return fer_reject(inference, "shape must have 1 to %d sizes, not %zu", FER_MAX_RANK,
                      sizes.count);
  }
  fer_shape shape = {.rank = (int)sizes.count};
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = fer_dim_of(sizes.items[axis]);
  }
  int64_t count = 0;
  if (!fer_shape_checked_count(&shape, &count) ||
      shape.dims[shape.rank - 1] % format->elements != 0) {
    return fer_reject(inference, "%s is not a shape whose rows are whole blocks of %d elements",
                      fer_shape_text(&shape).chars, format->elements);
  }
  fer_set_output_shape(inference, 0, &shape);
  return fer_require_shape(inference, 0, "the packed data",
                           &FER_SHAPE(count / format->elements * format->bytes));
}

const fer_op fer_packed_quantisation_ops[] = {
    {.type = "DequantizePacked",
     .inputs = "uint8",
     .outputs = "tensor",
     .attributes = "format:string! output_dtype:int shape:ints!",
     .types = packed_types,
     .shape = packed_shape},
    {0},
};
