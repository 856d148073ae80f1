#include "backends/gpu/families.h"
#include "backends/gpu/fusions.h"
#include "core/passes/arithmetic.h"
#include "core/passes/compact_weights.h"
#include "core/passes/linear.h"
#include "core/runtime/kernel_choice.h"
#include "core/runtime/kernel_table.h"

/* clang-format off */
static const fer_kernel* const families[] = {
    fer_gpu_picture_kernels,
    fer_gpu_attention_kernels,
    fer_gpu_matmul_kernels,
    fer_gpu_convolution_kernels,
    fer_gpu_low_bit_kernels,
    fer_gpu_formula_kernels,
    fer_gpu_elementwise_kernels,
    fer_gpu_indexing_kernels,
    fer_gpu_append_kernels,
    fer_gpu_movement_kernels,
    fer_gpu_normalize_kernels,
    fer_gpu_pooling_kernels,
    fer_gpu_quantise_kernels,
    fer_gpu_reduce_kernels,
    fer_gpu_resize_kernels,
    fer_gpu_sampling_kernels,
    NULL,
};

/* What they make, the CPU can run too, so they also serve a session that spans devices. */
const fer_pass fer_gpu_passes[] = {
    fer_expand_unclaimed,
    fer_fuse_norm_activations,
    fer_lay_out_channels_last,
    fer_fuse_matmul_operands,
    fer_fuse_epilogues,
    fer_fuse_compact_weights,
    fer_fuse_norm_skips,
    fer_gpu_fuse_convolutions,
    fer_gpu_fuse_formulas,
    NULL,
};
/* clang-format on */

const fer_kernel* fer_gpu_find_kernel(const fer_place* place, const fer_node* node) {
  (void)place;
  return fer_kernel_among(families, node);
}

bool fer_gpu_kernel_dtypes(const char* op, fer_dtype_set* out_dtypes) {
  *out_dtypes = fer_kernel_dtypes_among(families, op);
  return *out_dtypes != 0;
}
