#include "backends/cpu/registry.h"

#include "backends/cpu/backend.h"
#include "backends/cpu/families.h"
#include "core/runtime/kernel_table.h"

/* In order of preference: a fast path stands before the family that holds its plain kernel. */
static const fer_kernel* const families[] = {
    // clang-format off
    fer_cpu_control_kernels,
    fer_cpu_sequence_kernels,
    fer_cpu_random_kernels,
    fer_cpu_signal_kernels,
    fer_cpu_movement_kernels,
    fer_cpu_regroup_kernels,
    fer_cpu_pad_kernels,
    fer_cpu_filling_kernels,
    fer_cpu_gather_kernels,
    fer_cpu_scatter_kernels,
    fer_cpu_top_k_kernels,
    fer_cpu_selection_kernels,
    fer_cpu_packing_kernels,
    fer_cpu_resize_nearest_kernels,
    fer_cpu_resize_kernels,
#if FER_WITH_ONEDNN
    fer_cpu_onednn_convolution_kernels,
    fer_cpu_onednn_matmul_kernels,
#endif
    fer_cpu_dense_matmul_kernels,
    fer_cpu_dense_convolution_kernels,
    fer_cpu_convolution_kernels,
    fer_cpu_matmul_kernels,
    fer_cpu_pooling_kernels,
    fer_cpu_einsum_kernels,
    fer_cpu_determinant_kernels,
    fer_cpu_suppression_kernels,
    fer_cpu_grid_kernels,
    fer_cpu_column_kernels,
    fer_cpu_region_kernels,
    fer_cpu_string_kernels,
    fer_cpu_piece_kernels,
    fer_cpu_ngram_kernels,
    fer_cpu_ml_feature_kernels,
    fer_cpu_ml_linear_kernels,
    fer_cpu_ml_tree_kernels,
    fer_cpu_ml_category_kernels,
    fer_cpu_causal_conv_kernels,
    fer_cpu_attention_kernels,
    fer_cpu_append_kernels,
    fer_cpu_linear_attention_kernels,
    fer_cpu_rotary_kernels,
    fer_cpu_dynamic_quantisation_kernels,
    fer_cpu_linear_quantisation_kernels,
    fer_cpu_low_bit_gather_kernels,
    fer_cpu_low_bit_matmul_kernels,
    fer_cpu_compact_matmul_kernels,
    fer_cpu_packed_quantisation_kernels,
    fer_cpu_integer_product_kernels,
    fer_cpu_quantised_byte_kernels,
    fer_cpu_recurrent_kernels,
    fer_cpu_plain_recurrent_kernels,
    fer_cpu_unary_kernels,
    fer_cpu_binary_kernels,
    fer_cpu_formula_kernels,
    fer_cpu_cast_kernels,
    fer_cpu_reduce_kernels,
    fer_cpu_extreme_kernels,
    fer_cpu_cumulative_kernels,
    fer_cpu_softmax_kernels,
    fer_cpu_loss_kernels,
    fer_cpu_picture_kernels,
    fer_cpu_layer_norm_kernels,
    fer_cpu_group_norm_kernels,
    fer_cpu_channel_norm_kernels,
    NULL,
    // clang-format on
};

const fer_kernel* fer_cpu_find_kernel(const fer_place* place, const fer_node* node) {
  (void)place;
  return fer_kernel_among(families, node);
}

bool fer_cpu_kernel_dtypes(const char* op, fer_dtype_set* out_dtypes) {
  *out_dtypes = fer_kernel_dtypes_among(families, op);
  return *out_dtypes != 0;
}
