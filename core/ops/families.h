/* The tables of operators, one for each file of this folder. Each ends with a row of zeros. */
#ifndef FERRULE_CORE_OPS_FAMILIES_H_
#define FERRULE_CORE_OPS_FAMILIES_H_

#include "core/ops/op.h"
extern const fer_op fer_control_ops[];
extern const fer_op fer_sequence_ops[];
extern const fer_op fer_random_ops[];
extern const fer_op fer_signal_ops[];
extern const fer_op fer_append_ops[];
extern const fer_op fer_constant_ops[];
extern const fer_op fer_sampling_ops[];
extern const fer_op fer_reshaping_ops[];
extern const fer_op fer_movement_ops[];
extern const fer_op fer_slicing_ops[];
extern const fer_op fer_pad_ops[];
extern const fer_op fer_indexing_ops[];
extern const fer_op fer_filling_ops[];
extern const fer_op fer_selection_ops[];
extern const fer_op fer_packing_ops[];
extern const fer_op fer_resize_ops[];
extern const fer_op fer_convolution_ops[];
extern const fer_op fer_chain_ops[];
extern const fer_op fer_regroup_ops[];
extern const fer_op fer_matmul_ops[];
extern const fer_op fer_pooling_ops[];
extern const fer_op fer_compact_ops[];
extern const fer_op fer_einsum_ops[];
extern const fer_op fer_unary_ops[];
extern const fer_op fer_binary_ops[];
extern const fer_op fer_cast_ops[];
extern const fer_op fer_reduce_ops[];
extern const fer_op fer_axis_ops[];
extern const fer_op fer_loss_ops[];
extern const fer_op fer_layer_norm_ops[];
extern const fer_op fer_channel_norm_ops[];
extern const fer_op fer_formula_ops[];
extern const fer_op fer_determinant_ops[];
extern const fer_op fer_picture_ops[];
extern const fer_op fer_string_ops[];
extern const fer_op fer_ml_predictor_ops[];
extern const fer_op fer_ml_feature_ops[];
extern const fer_op fer_attention_ops[];
extern const fer_op fer_fused_attention_ops[];
extern const fer_op fer_rotary_ops[];
extern const fer_op fer_stateful_ops[];
extern const fer_op fer_integer_product_ops[];
extern const fer_op fer_quantised_byte_ops[];
extern const fer_op fer_linear_quantisation_ops[];
extern const fer_op fer_packed_quantisation_ops[];
extern const fer_op fer_recurrent_ops[];
extern const fer_op fer_vendor_attention_ops[];
extern const fer_op fer_vendor_decoder_ops[];
extern const fer_op fer_vendor_fused_ops[];
extern const fer_op fer_vendor_low_bit_ops[];
extern const fer_op fer_vendor_norm_ops[];
extern const fer_op fer_vendor_quantised_ops[];

#endif
