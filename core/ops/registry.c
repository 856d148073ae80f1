#include <string.h>

#include "core/base/platform.h"
#include "core/base/sort.h"
#include "core/ops/families.h"
#include "core/ops/ncnn/layer.h"

static const fer_op* const families[] = {
    // clang-format off
    fer_control_ops,
    fer_sequence_ops,
    fer_random_ops,
    fer_signal_ops,
    fer_append_ops,
    fer_reshaping_ops,
    fer_movement_ops,
    fer_slicing_ops,
    fer_pad_ops,
    fer_indexing_ops,
    fer_filling_ops,
    fer_selection_ops,
    fer_packing_ops,
    fer_resize_ops,
    fer_convolution_ops,
    fer_chain_ops,
    fer_regroup_ops,
    fer_matmul_ops,
    fer_compact_ops,
    fer_pooling_ops,
    fer_einsum_ops,
    fer_sampling_ops,
    fer_determinant_ops,
    fer_picture_ops,
    fer_string_ops,
    fer_ml_predictor_ops,
    fer_ml_feature_ops,
    fer_constant_ops,
    fer_unary_ops,
    fer_binary_ops,
    fer_formula_ops,
    fer_cast_ops,
    fer_reduce_ops,
    fer_axis_ops,
    fer_loss_ops,
    fer_layer_norm_ops,
    fer_channel_norm_ops,
    fer_attention_ops,
    fer_fused_attention_ops,
    fer_rotary_ops,
    fer_stateful_ops,
    fer_integer_product_ops,
    fer_quantised_byte_ops,
    fer_linear_quantisation_ops,
    fer_packed_quantisation_ops,
    fer_recurrent_ops,
    fer_vendor_attention_ops,
    fer_vendor_decoder_ops,
    fer_vendor_fused_ops,
    fer_vendor_low_bit_ops,
    fer_vendor_norm_ops,
    fer_vendor_quantised_ops,
    fer_ncnn_convolution_ops,
    fer_ncnn_detection_ops,
    fer_ncnn_elementwise_ops,
    fer_ncnn_norm_ops,
    fer_ncnn_pooling_ops,
    fer_ncnn_prior_ops,
    fer_ncnn_product_ops,
    fer_ncnn_recurrent_ops,
    fer_ncnn_resize_ops,
    fer_ncnn_shape_ops,
    fer_ncnn_slicing_ops,
    NULL,
    // clang-format on
};

enum { MAX_OPS = 1024 };

static const fer_op* sorted[MAX_OPS];
static size_t sorted_count;
static fer_once sorted_once = FER_ONCE_INIT;

static bool type_comes_before(const void* a, const void* b, const void* context) {
  (void)context;
  return strcmp((*(const fer_op* const*)a)->type, (*(const fer_op* const*)b)->type) < 0;
}

static void sort_ops(void) {
  for (const fer_op* const* family = families; *family != NULL; family++) {
    for (const fer_op* op = *family; op->type != NULL && sorted_count < MAX_OPS; op++) {
      sorted[sorted_count++] = op;
    }
  }
  fer_sort((void*)sorted, sorted_count, sizeof(const fer_op*), type_comes_before, NULL);
}

size_t fer_op_count(void) {
  fer_call_once(&sorted_once, sort_ops);
  return sorted_count;
}

const fer_op* fer_op_at(size_t index) { return index < fer_op_count() ? sorted[index] : NULL; }

const fer_op* fer_op_find(const char* type) {
  size_t low = 0;
  size_t high = fer_op_count();
  while (low < high) {
    const size_t middle = low + ((high - low) / 2);
    const int order = strcmp(type, sorted[middle]->type);
    if (order == 0) {
      return sorted[middle];
    }
    if (order < 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return NULL;
}
