/* The tables of kernels, one for each family. Each ends with a row of zeros. */
#ifndef FERRULE_BACKENDS_CPU_FAMILIES_H_
#define FERRULE_BACKENDS_CPU_FAMILIES_H_

#include "core/runtime/kernel.h"
extern const fer_kernel fer_cpu_control_kernels[];
extern const fer_kernel fer_cpu_sequence_kernels[];
extern const fer_kernel fer_cpu_random_kernels[];
extern const fer_kernel fer_cpu_signal_kernels[];
extern const fer_kernel fer_cpu_movement_kernels[];
extern const fer_kernel fer_cpu_regroup_kernels[];
extern const fer_kernel fer_cpu_pad_kernels[];
extern const fer_kernel fer_cpu_filling_kernels[];
extern const fer_kernel fer_cpu_gather_kernels[];
extern const fer_kernel fer_cpu_scatter_kernels[];
extern const fer_kernel fer_cpu_top_k_kernels[];
extern const fer_kernel fer_cpu_selection_kernels[];
extern const fer_kernel fer_cpu_packing_kernels[];
extern const fer_kernel fer_cpu_resize_nearest_kernels[];
extern const fer_kernel fer_cpu_resize_kernels[];
extern const fer_kernel fer_cpu_onednn_convolution_kernels[];
extern const fer_kernel fer_cpu_onednn_matmul_kernels[];
extern const fer_kernel fer_cpu_convolution_kernels[];
extern const fer_kernel fer_cpu_matmul_kernels[];
extern const fer_kernel fer_cpu_dense_matmul_kernels[];
extern const fer_kernel fer_cpu_dense_convolution_kernels[];
extern const fer_kernel fer_cpu_pooling_kernels[];
extern const fer_kernel fer_cpu_einsum_kernels[];
extern const fer_kernel fer_cpu_unary_kernels[];
extern const fer_kernel fer_cpu_binary_kernels[];
extern const fer_kernel fer_cpu_formula_kernels[];
extern const fer_kernel fer_cpu_cast_kernels[];
extern const fer_kernel fer_cpu_reduce_kernels[];
extern const fer_kernel fer_cpu_extreme_kernels[];
extern const fer_kernel fer_cpu_cumulative_kernels[];
extern const fer_kernel fer_cpu_softmax_kernels[];
extern const fer_kernel fer_cpu_loss_kernels[];
extern const fer_kernel fer_cpu_picture_kernels[];
extern const fer_kernel fer_cpu_layer_norm_kernels[];
extern const fer_kernel fer_cpu_group_norm_kernels[];
extern const fer_kernel fer_cpu_channel_norm_kernels[];
extern const fer_kernel fer_cpu_determinant_kernels[];
extern const fer_kernel fer_cpu_suppression_kernels[];
extern const fer_kernel fer_cpu_grid_kernels[];
extern const fer_kernel fer_cpu_column_kernels[];
extern const fer_kernel fer_cpu_region_kernels[];
extern const fer_kernel fer_cpu_string_kernels[];
extern const fer_kernel fer_cpu_piece_kernels[];
extern const fer_kernel fer_cpu_ngram_kernels[];
extern const fer_kernel fer_cpu_ml_feature_kernels[];
extern const fer_kernel fer_cpu_ml_linear_kernels[];
extern const fer_kernel fer_cpu_ml_tree_kernels[];
extern const fer_kernel fer_cpu_ml_category_kernels[];
extern const fer_kernel fer_cpu_causal_conv_kernels[];
extern const fer_kernel fer_cpu_attention_kernels[];
extern const fer_kernel fer_cpu_append_kernels[];
extern const fer_kernel fer_cpu_linear_attention_kernels[];
extern const fer_kernel fer_cpu_rotary_kernels[];
extern const fer_kernel fer_cpu_dynamic_quantisation_kernels[];
extern const fer_kernel fer_cpu_linear_quantisation_kernels[];
extern const fer_kernel fer_cpu_low_bit_gather_kernels[];
extern const fer_kernel fer_cpu_compact_matmul_kernels[];
extern const fer_kernel fer_cpu_low_bit_matmul_kernels[];
extern const fer_kernel fer_cpu_packed_quantisation_kernels[];
extern const fer_kernel fer_cpu_integer_product_kernels[];
extern const fer_kernel fer_cpu_quantised_byte_kernels[];
extern const fer_kernel fer_cpu_recurrent_kernels[];
extern const fer_kernel fer_cpu_plain_recurrent_kernels[];

#endif
