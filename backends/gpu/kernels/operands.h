/* What the kernels of several families ask about their operands. */
#ifndef FERRULE_BACKENDS_GPU_KERNELS_OPERANDS_H_
#define FERRULE_BACKENDS_GPU_KERNELS_OPERANDS_H_

#include "backends/gpu/launch.h"

#define FER_GPU_WHOLES (FER_INTEGERS | FER_ONLY(FER_BOOL))
#define FER_GPU_NUMBERS (FER_GPU_FLOATS | FER_GPU_WHOLES)
/* Those that can be moved as 1, 2, 4 or 8 bytes. */
#define FER_GPU_MOVABLE (FER_UNPACKED_DTYPES & ~FER_ONLY(FER_STRING) & ~FER_ONLY(FER_COMPLEX128))

/* For `accepts`: whether the edge, which may be NULL, is not known to have more than `size` bytes.
 */
bool fer_edge_fits(const fer_edge* edge, uint64_t size);

/* Each is an `accepts`. The second is for a kernel that works in bands. */
bool fer_gpu_fits_bindings(const fer_node* node);
bool fer_gpu_fits_buffers(const fer_node* node);

/* Whether every input from `first` on is omitted or has one of the types. */
bool fer_inputs_are_in(const fer_node* node, int first, fer_dtype_set dtypes);

/* Whether the input's rank is unknown or at most `rank`. */
bool fer_rank_is_within(const fer_node* node, int input, int rank);

size_t fer_binding_element_size(const fer_call* call, const fer_binding* binding);

/* For a shader that only moves elements: if all of the bindings that are bound have one type, makes
 * it the unsigned integer of that size, so that bits are kept and pipelines are shared. */
void fer_bind_as_bits(const fer_call* call, fer_binding* const* bindings, int count);

/* Binds a device copy of `size` bytes, which need not outlive the call to this function. */
FER_MUST_CHECK fer_status fer_gpu_share_table(fer_call* call, const void* data, size_t size,
                                              fer_binding* out_binding);

/* Binds one element of `dtype` whose value is `value`. */
FER_MUST_CHECK fer_status fer_gpu_share_number(fer_call* call, fer_dtype dtype, double value,
                                               fer_binding* out_binding);

/* How a shader with shaders/include/team.glsl shares `lanes` lanes among invocations. */
typedef struct fer_teams {
  fer_grid grid;
  uint32_t members;
} fer_teams;

fer_teams fer_teams_for(const fer_call* call, int64_t lanes, int64_t extent, int64_t inner);

#endif
