/* Products of 8-bit integers. Every quantised MatMul and Conv becomes one of two operators:
 *
 *   ferrule.IntegerMatMul and ferrule.IntegerConv, with the attributes of MatMul and Conv
 *
 *   sum = (data - data_zero) x (weights - weight_zero) + bias, if the bias is int32
 *   real = activation(sum * data_scale * weight_scale + bias, if the bias is float32)
 *   output = sum without a scale; else real; or, with output_scale, real quantised to 8 bits
 *
 * MatMulInteger and ConvInteger are the same with only their first four inputs. With
 * `channels_last`, the data and the output of ferrule.IntegerConv have their channels last. */
#ifndef FERRULE_CORE_OPS_QUANTISED_INTEGER_H_
#define FERRULE_CORE_OPS_QUANTISED_INTEGER_H_

#include "core/ops/rules.h"

enum {
  FER_INTEGER_DATA,
  FER_INTEGER_WEIGHTS,
  FER_INTEGER_DATA_ZERO,    /* one, or for a MatMul one for each row */
  FER_INTEGER_WEIGHT_ZERO,  /* one, or one for each column or output channel */
  FER_INTEGER_DATA_SCALE,   /* as the data's zero point */
  FER_INTEGER_WEIGHT_SCALE, /* as the weights' zero point */
  FER_INTEGER_BIAS,         /* likewise */
  FER_INTEGER_OUTPUT_SCALE, /* one */
  FER_INTEGER_OUTPUT_ZERO,  /* one; present exactly when the output's scale is */
  FER_INTEGER_INPUT_COUNT,
};

#define FER_BYTE_INTEGERS (FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8))

/* The attributes that a convolution's window takes: as a signature, and as a list of names. */
#define FER_CONV_WINDOW_SIGNATURE \
  "auto_pad:string dilations:ints group:int kernel_shape:ints pads:ints strides:ints"
extern const char* const fer_conv_window_attributes[];

/* Fails if the node has an activation other than Relu or Clip, which an 8-bit output can take. */
FER_MUST_CHECK fer_status fer_require_clamp(const fer_inference* inference);

#endif
