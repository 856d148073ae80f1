/* What the buffer protocol and DLPack have in common: strided memory. */
#include "python/native/by_hand.h"

/* Gives the bytes that strided elements reach before the first one, and from there on. The library
 * checks the result, so a sum that wraps is harmless. */
static void find_reach(const foreign_memory* memory, uint64_t* out_before, uint64_t* out_after) {
  const uint64_t bits = (uint64_t)fer_dtype_get_bits(memory->dtype);
  uint64_t before = 0;
  uint64_t after = 1;
  for (int axis = 0; axis < memory->rank; axis++) {
    const uint64_t size = (uint64_t)memory->shape[axis];
    if (memory->strides == NULL) {
      after *= size;
    } else if (memory->strides[axis] < 0) {
      before -= (size - 1) * (uint64_t)memory->strides[axis];
    } else {
      after += (size - 1) * (uint64_t)memory->strides[axis];
    }
  }
  *out_before = before * bits / 8;
  *out_after = ((after * bits) + 7) / 8;
}

bool glue_is_row_major(const foreign_memory* memory) {
  if (memory->strides == NULL) {
    return true;
  }
  uint64_t expected = 1;
  bool matches = true;
  for (int axis = memory->rank - 1; axis >= 0; axis--) {
    matches &= memory->shape[axis] == 1 || (uint64_t)memory->strides[axis] == expected;
    expected *= (uint64_t)memory->shape[axis];
  }
  return matches || expected == 0;
}

fer_status glue_wrap_memory(const foreign_memory* memory, fer_tensor** out_tensor) {
  foreign_memory plain = *memory;
  if (glue_is_row_major(&plain)) {
    plain.strides = NULL;
  }
  uint64_t before = 0;
  uint64_t after = 0;
  find_reach(&plain, &before, &after);
  return fer_tensor_wrap(NULL, plain.dtype, plain.shape, (uint64_t)plain.rank, plain.strides,
                         plain.first != NULL ? plain.first - before : NULL, before + after, before,
                         plain.read_only, plain.release, plain.owner, out_tensor);
}

void glue_get_strides(const fer_tensor_info* info, int64_t* out_strides) {
  int64_t step = 1;
  for (uint64_t axis = info->shape_count; axis-- > 0;) {
    out_strides[axis] = info->strides != NULL ? info->strides[axis] : step;
    step *= info->shape[axis];
  }
}
