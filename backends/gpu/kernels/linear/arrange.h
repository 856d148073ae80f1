/* Bringing an operand into the one layout that a shader reads, so that shaders need no others. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_LINEAR_ARRANGE_H_
#define FERRULE_BACKENDS_GPU_KERNELS_LINEAR_ARRANGE_H_

#include "backends/gpu/launch.h"

enum { FER_ARRANGED_RANK = 4 };

/* Strided axes of a tensor, in the order that is wanted. Strides count elements. */
typedef struct fer_arrangement {
  int64_t sizes[FER_ARRANGED_RANK];
  int64_t strides[FER_ARRANGED_RANK];
} fer_arrangement;

typedef struct fer_arranged_form {
  int64_t multiple; /* the last axis is padded with zeros to a multiple of this */
  bool needs_halves;
  bool keeps_floats; /* a float32 constant stays one, even where the place allows fp16 */
} fer_arranged_form;

/* Binds an input, dense in the order of `arrangement`. A constant is packed once, in fp16 where the
 * place allows. Any other is copied to scratch in each run, unless it is fit as it is. */
FER_MUST_CHECK fer_status fer_gpu_arrange_input(fer_call* call, int index,
                                                const fer_arrangement* arrangement,
                                                fer_arranged_form form, fer_binding* out_binding);

/* A constant of any real type, and the type that a shader reads it in. */
typedef struct fer_packing {
  const void* data;
  fer_dtype source_dtype;
  fer_dtype dtype; /* float32, float16, or an integer of 4 or 8 bits */
  int64_t shift;   /* is taken from each integer */
} fer_packing;

/* Binds a constant that is packed once. With 4 bits, `multiple` must be even. */
FER_MUST_CHECK fer_status fer_gpu_pack(fer_call* call, const fer_packing* packing,
                                       const fer_arrangement* arrangement, int64_t multiple,
                                       fer_binding* out_binding);

/* Copies `source`, whose dtype is set, to scratch in each run. */
FER_MUST_CHECK fer_status fer_gpu_arrange(fer_call* call, fer_binding source,
                                          const fer_arrangement* arrangement,
                                          fer_arranged_form form, fer_binding* out_binding);

/* Copies `source` to output 0, in the order of `arrangement`. */
FER_MUST_CHECK fer_status fer_gpu_arrange_output(fer_call* call, fer_binding source,
                                                 const fer_arrangement* arrangement);

/* Scratch for `rows` by `columns` float32 values, if a shader can count them. */
FER_MUST_CHECK fer_status fer_gpu_reserve_floats(fer_call* call, int64_t rows, int64_t columns,
                                                 fer_binding* out_binding);

/* Fails with FER_UNSUPPORTED unless `left` times `right` fits a shader's indices. */
FER_MUST_CHECK fer_status fer_gpu_check_countable(const fer_call* call, int64_t left,
                                                  int64_t right);

#endif
