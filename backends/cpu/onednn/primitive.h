/* Describes a convolution or matrix product, and compiles it into a oneDNN primitive. */
#ifndef FERRULE_BACKENDS_CPU_ONEDNN_PRIMITIVE_H_
#define FERRULE_BACKENDS_CPU_ONEDNN_PRIMITIVE_H_

#include "backends/cpu/onednn/library.h"
#include "core/ops/activation.h"
#include "core/runtime/kernel.h"

enum { FER_ONEDNN_MAX_RANK = 6, FER_ONEDNN_MAX_SPATIAL = 3 };

/* Axes are in oneDNN's logical order, and strides count elements. A rank of 0 is no tensor. */
typedef struct fer_onednn_tensor {
  int64_t rank;
  dnnl_dims_t dims;
  dnnl_dims_t strides;
  int64_t is_bfloat16; /* else float32 */
} fer_onednn_tensor;

typedef enum fer_onednn_kind {
  FER_ONEDNN_CONVOLUTION,
  FER_ONEDNN_DECONVOLUTION,
  FER_ONEDNN_MATMUL,
} fer_onednn_kind;

/* Its bytes are a key, so it has no padding. */
typedef struct fer_onednn_problem {
  fer_onednn_tensor source;
  fer_onednn_tensor weights; /* float32; they are packed in the type of the source */
  fer_onednn_tensor bias;
  fer_onednn_tensor result;
  dnnl_dims_t strides;
  dnnl_dims_t gaps; /* dilations, less one */
  dnnl_dims_t pads_begin;
  dnnl_dims_t pads_end;
  fer_onednn_kind kind;
  fer_activation activation;
  int32_t threads;
  int32_t packs_weights; /* whether oneDNN chooses their layout */
  int32_t scales;        /* whether a run passes a factor for the product */
  int32_t accumulates;   /* whether the product is added to what the result holds */
} fer_onednn_problem;

/* Whether a primitive can apply the activation itself. */
bool fer_onednn_fuses(const fer_activation* activation);

dnnl_status_t fer_onednn_layout_new(const fer_onednn_tensor* tensor,
                                    dnnl_memory_desc_t* out_layout);

/* During reshape: gives the primitive, which equal problems share and the call's plan keeps alive,
 * or NULL if oneDNN has nothing but its reference code for the problem. */
FER_MUST_CHECK fer_status fer_onednn_compile(fer_call* call, const fer_onednn_problem* problem,
                                             const_dnnl_primitive_t* out_primitive);

/* The layout that a primitive expects of an argument. It lives as long as the primitive. */
const_dnnl_memory_desc_t fer_onednn_layout_of(const_dnnl_primitive_t primitive, int argument);

#endif
