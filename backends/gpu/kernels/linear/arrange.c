#include "backends/gpu/kernels/linear/arrange.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "shaders/arrange.h"

enum {
  LAST = FER_ARRANGED_RANK - 1,
  /* A task packs so many lines side by side, so that a transposed source is read in whole cache
   * lines. */
  TASK_LINES = 32,
  RUN_LENGTH = 128,
};

typedef struct packer {
  struct packer_key {
    fer_arrangement arrangement;
    int64_t pitch;
    int64_t source_dtype;
    int64_t dtype;
    int64_t shift;
  } key;
  const fer_packing* packing;
  fer_threads* threads;
  void* packed;
} packer;

fer_status fer_gpu_check_countable(const fer_call* call, int64_t left, int64_t right) {
  int32_t product = 0;
  if (fer_checked_multiply(left, right, &product)) {
    return FER_OK;
  }
  return fer_node_fail(call->node, FER_UNSUPPORTED,
                       "it has to count to %" PRId64 " x %" PRId64
                       ", and GPU kernels count in 32 bits; use smaller inputs, or give the node "
                       "to the CPU in the device map",
                       left, right);
}

fer_status fer_gpu_reserve_floats(fer_call* call, int64_t rows, int64_t columns,
                                  fer_binding* out_binding) {
  FER_TRY(fer_gpu_check_countable(call, rows, columns));
  return fer_gpu_reserve_scratch(call, fer_dtype_bytes(FER_FLOAT32, rows * columns), out_binding);
}

static int64_t line_count(const fer_arrangement* arrangement) {
  return arrangement->sizes[0] * arrangement->sizes[1] * arrangement->sizes[2];
}

static bool is_dense(const fer_arrangement* arrangement) {
  int64_t stride = 1;
  for (int axis = LAST; axis >= 0; axis--) {
    if (arrangement->sizes[axis] > 1 && arrangement->strides[axis] != stride) {
      return false;
    }
    stride *= arrangement->sizes[axis];
  }
  return true;
}

static inline int nibble_of(const uint8_t* bytes, int64_t index) {
  return (bytes[index / 2] >> (index % 2 * 4)) & 0xf;
}

/* The common types are spelled out, since loading a model waits for this. */
static inline float element_of(const fer_packing* source, int64_t index) {
  const uint8_t* bytes = source->data;
  float value = 0;
  switch (source->source_dtype) {
    case FER_FLOAT32:
      memcpy(&value, bytes + (index * sizeof value), sizeof value);
      return value;
    case FER_INT8:
      return (int8_t)bytes[index];
    case FER_UINT8:
      return bytes[index];
    case FER_UINT4:
      return (float)nibble_of(bytes, index);
    case FER_INT4:
      return (float)((nibble_of(bytes, index) ^ 8) - 8);
    default:
      return (float)fer_load_double(source->source_dtype, bytes, index);
  }
}

/* Rounds as the shaders' FER_HALVED does. It has no branches, since loading a model waits for it.
 */
static inline uint16_t saturated_half(float value) {
  const uint32_t infinite = 0x7f800000;
  const uint32_t largest = 0x477fe000;
  const uint32_t least_normal = 0x38800000;
  const uint32_t one_half = 0x3f000000;
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const uint32_t size = bits & 0x7fffffff;
  const uint32_t held = size < largest ? size : largest;
  const uint32_t normal = (held - 0x38000000 + 0xfff + ((held >> 13) & 1)) >> 13;
  /* Beside 0.5, a float's last bit is worth as much as a subnormal half's. */
  const float shifted = fabsf(value) + 0.5F;
  uint32_t subnormal = 0;
  memcpy(&subnormal, &shifted, sizeof subnormal);
  const uint32_t finite = size < least_normal ? subnormal - one_half : normal;
  const uint32_t special = size == infinite ? 0x7c00 : 0x7e00;
  return (uint16_t)(((bits >> 16) & 0x8000) | (size < infinite ? finite : special));
}

/* `at` and `count` are even if the type has 4 bits. */
static void store_run(const packer* self, int64_t at, const float* values, int64_t count) {
  const fer_dtype dtype = self->packing->dtype;
  const int shift = (int)self->packing->shift;
  uint8_t* bytes = (uint8_t*)self->packed + fer_dtype_bytes(dtype, at);
  if (dtype == FER_FLOAT32) {
    memcpy(bytes, values, (size_t)count * sizeof(float));
  } else if (dtype == FER_FLOAT16) {
    uint16_t* halves = (uint16_t*)self->packed + at;
    for (int64_t i = 0; i < count; i++) {
      halves[i] = saturated_half(values[i]);
    }
  } else if (fer_dtype_bits(dtype) == 8) {
    for (int64_t i = 0; i < count; i++) {
      bytes[i] = (uint8_t)((int)values[i] - shift);
    }
  } else {
    for (int64_t i = 0; i < count; i += 2) {
      const unsigned low = (unsigned)((int)values[i] - shift) & 0xf;
      bytes[i / 2] = (uint8_t)(low | (unsigned)((int)values[i + 1] - shift) << 4);
    }
  }
}

static void pack_run(const packer* self, int64_t line, int64_t first) {
  const int64_t* sizes = self->key.arrangement.sizes;
  const int64_t* strides = self->key.arrangement.strides;
  const int64_t start = (line / sizes[2] / sizes[1] * strides[0]) +
                        (line / sizes[2] % sizes[1] * strides[1]) + (line % sizes[2] * strides[2]);
  const int64_t count = fer_min(self->key.pitch - first, RUN_LENGTH);
  const int64_t present = fer_min(sizes[LAST] - first, count);
  float values[RUN_LENGTH] = {0};
  for (int64_t i = 0; i < present; i++) {
    values[i] = element_of(self->packing, start + ((first + i) * strides[LAST]));
  }
  store_run(self, (line * self->key.pitch) + first, values, count);
}

static void pack_tasks(void* context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const packer* self = context;
  const int64_t lines = line_count(&self->key.arrangement);
  for (int64_t top = begin * TASK_LINES; top < end * TASK_LINES; top += TASK_LINES) {
    for (int64_t first = 0; first < self->key.pitch; first += RUN_LENGTH) {
      for (int64_t line = top; line < fer_min(top + TASK_LINES, lines); line++) {
        pack_run(self, line, first);
      }
    }
  }
}

static fer_status fill_packed(void* context, void* data) {
  packer* self = context;
  self->packed = data;
  const int64_t tasks = fer_divide_up(line_count(&self->key.arrangement), TASK_LINES);
  fer_threads_split(self->threads, tasks, TASK_LINES * self->key.pitch, pack_tasks, self);
  return FER_OK;
}

static fer_status launch(fer_call* call, fer_binding from, fer_binding to,
                         const fer_arrangement* arrangement, int64_t pitch) {
  fer_arrange_job job = {
      .grid = fer_grid_of_items(call, line_count(arrangement) * fer_divide_up(pitch, 4)),
      .x = from,
      .y = to,
      .whole_quads = pitch % 4 == 0,
      .pitch = (uint32_t)pitch,
  };
  for (int axis = 0; axis < FER_ARRANGED_RANK; axis++) {
    job.sizes[axis] = (uint32_t)arrangement->sizes[axis];
    job.strides[axis] = (uint32_t)arrangement->strides[axis];
  }
  return fer_launch_arrange(call, &job);
}

static int64_t pitch_of(const fer_arrangement* arrangement, int64_t multiple) {
  return fer_divide_up(arrangement->sizes[LAST], multiple) * multiple;
}

fer_status fer_gpu_arrange(fer_call* call, fer_binding source, const fer_arrangement* arrangement,
                           fer_arranged_form form, fer_binding* out_binding) {
  const fer_dtype dtype = form.needs_halves ? FER_FLOAT16 : source.dtype;
  const int64_t pitch = pitch_of(arrangement, form.multiple);
  FER_TRY(fer_gpu_check_countable(call, line_count(arrangement), pitch));
  FER_TRY(fer_gpu_reserve_scratch(call, fer_dtype_bytes(dtype, line_count(arrangement) * pitch),
                                  out_binding));
  out_binding->dtype = dtype;
  fer_binding written = *out_binding;
  written.dtype = dtype != source.dtype ? (fer_dtype)FER_HALVED : dtype;
  return launch(call, source, written, arrangement, pitch);
}

fer_status fer_gpu_pack(fer_call* call, const fer_packing* packing,
                        const fer_arrangement* arrangement, int64_t multiple,
                        fer_binding* out_binding) {
  packer self = {{*arrangement, pitch_of(arrangement, multiple), packing->source_dtype,
                  packing->dtype, packing->shift},
                 packing,
                 call->threads,
                 NULL};
  const int64_t lines = line_count(arrangement);
  FER_TRY(fer_gpu_check_countable(call, lines, self.key.pitch));
  const fer_shared_request request = {
      .source = packing->data,
      .key = &self.key,
      .key_size = sizeof self.key,
      .size = fer_dtype_bytes(packing->dtype, lines * self.key.pitch),
      .context = &self,
      .fill = fill_packed};
  FER_TRY(fer_gpu_share_weights(call, &request, out_binding));
  out_binding->dtype = packing->dtype;
  return FER_OK;
}

fer_status fer_gpu_arrange_input(fer_call* call, int index, const fer_arrangement* arrangement,
                                 fer_arranged_form form, fer_binding* out_binding) {
  const fer_operand* source = fer_call_input(call, index);
  const bool halves = form.needs_halves || (source->constant && !form.keeps_floats &&
                                            fer_place_takes_halves(call->node->place));
  const fer_dtype dtype = halves ? FER_FLOAT16 : source->dtype;
  const int64_t pitch = pitch_of(arrangement, form.multiple);
  *out_binding = fer_bind_input(index);
  out_binding->dtype = source->dtype;
  if (source->count == 0 ||
      (dtype == source->dtype && pitch == arrangement->sizes[LAST] && is_dense(arrangement))) {
    return FER_OK;
  }
  if (source->constant) {
    return fer_gpu_pack(call, &(fer_packing){source->data, source->dtype, dtype, 0}, arrangement,
                        form.multiple, out_binding);
  }
  return fer_gpu_arrange(call, *out_binding, arrangement, form, out_binding);
}

fer_status fer_gpu_arrange_output(fer_call* call, fer_binding source,
                                  const fer_arrangement* arrangement) {
  return launch(call, source, fer_bind_output(0), arrangement, arrangement->sizes[LAST]);
}
