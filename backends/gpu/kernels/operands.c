#include "backends/gpu/kernels/operands.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/graph/convert.h"

bool fer_edge_fits(const fer_edge* edge, uint64_t size) {
  int64_t count = 0;
  if (edge == NULL || !fer_shape_checked_count(fer_edge_shape(edge), &count)) {
    return true;
  }
  return count <= INT32_MAX && fer_dtype_bytes(fer_edge_dtype(edge), count) <= size;
}

static bool all_fit(const fer_node* node, uint64_t size) {
  for (int index = 0; index < node->input_count || index < node->output_count; index++) {
    if (!fer_edge_fits(fer_node_input(node, index), size) ||
        !fer_edge_fits(fer_node_output(node, index), size)) {
      return false;
    }
  }
  return true;
}

bool fer_gpu_fits_bindings(const fer_node* node) {
  return all_fit(node, fer_place_limits(node->place)->binding_size);
}

bool fer_gpu_fits_buffers(const fer_node* node) {
  return all_fit(node, fer_place_limits(node->place)->buffer_size);
}

bool fer_inputs_are_in(const fer_node* node, int first, fer_dtype_set dtypes) {
  for (int index = first; index < node->input_count; index++) {
    const fer_edge* edge = fer_node_input(node, index);
    if (edge != NULL && !fer_dtype_in(fer_edge_dtype(edge), dtypes)) {
      return false;
    }
  }
  return true;
}

bool fer_rank_is_within(const fer_node* node, int input, int rank) {
  return fer_edge_shape(fer_node_input(node, input))->rank <= rank;
}

static fer_dtype stored_dtype(const fer_call* call, const fer_binding* binding) {
  const fer_dtype dtype = fer_binding_dtype(call, binding);
  return dtype == FER_HALVED ? FER_FLOAT16 : dtype;
}

size_t fer_binding_element_size(const fer_call* call, const fer_binding* binding) {
  const fer_dtype dtype = stored_dtype(call, binding);
  return dtype != FER_NO_DTYPE ? fer_dtype_size(dtype) : 0;
}

void fer_bind_as_bits(const fer_call* call, fer_binding* const* bindings, int count) {
  static const fer_dtype by_size[] = {
      [1] = FER_UINT8, [2] = FER_UINT16, [4] = FER_UINT32, [8] = FER_UINT64};
  const fer_dtype first = stored_dtype(call, bindings[0]);
  for (int index = 1; index < count; index++) {
    const fer_dtype dtype = stored_dtype(call, bindings[index]);
    if (dtype != FER_NO_DTYPE && dtype != first) {
      return;
    }
  }
  for (int index = 0; index < count; index++) {
    bindings[index]->dtype = by_size[fer_binding_element_size(call, bindings[index])];
  }
}

static fer_status fill_table(void* context, void* data) {
  const fer_shared_request* request = context;
  memset(data, 0, request->size);
  memcpy(data, request->key, request->key_size);
  return FER_OK;
}

fer_status fer_gpu_share_table(fer_call* call, const void* data, size_t size,
                               fer_binding* out_binding) {
  fer_shared_request request = {.key = data,
                                .key_size = size,
                                .size = fer_round_up(size, sizeof(uint32_t)),
                                .context = &request,
                                .fill = fill_table};
  return fer_gpu_share_weights(call, &request, out_binding);
}

fer_status fer_gpu_share_number(fer_call* call, fer_dtype dtype, double value,
                                fer_binding* out_binding) {
  uint64_t bits = 0;
  if (fer_dtype_in(dtype, FER_NUMBERS | FER_ONLY(FER_BOOL))) {
    fer_store_double(dtype, &bits, 0, value);
  }
  FER_TRY(fer_gpu_share_table(call, &bits, sizeof bits, out_binding));
  out_binding->dtype = dtype;
  return FER_OK;
}

/* A team grows while its members have several items each, and either the device is short of work
 * or, along a row, their reads are too few to fill a cache line. */
fer_teams fer_teams_for(const fer_call* call, int64_t lanes, int64_t extent, int64_t inner) {
  enum { BUSY_INVOCATIONS = 1 << 16, ROW_READERS = 32, COLUMN_READERS = 8 };
  const int64_t most = FER_GPU_GROUP / (inner >= COLUMN_READERS ? COLUMN_READERS : 1);
  int64_t members = 1;
  while (members < most && members * 2 < extent &&
         (lanes * members < BUSY_INVOCATIONS || (inner == 1 && members < ROW_READERS))) {
    members *= 2;
  }
  return (fer_teams){fer_grid_of_items(call, lanes * members), (uint32_t)members};
}
