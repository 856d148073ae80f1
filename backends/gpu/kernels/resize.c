/* Pad and Resize: the host tabulates which input positions each output position reads. */
#include "core/ops/resize.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/walk.h"
#include "core/base/checked.h"
#include "core/ops/pad.h"
#include "core/runtime/call_facts.h"
#include "shaders/remap.h"
#include "shaders/resample.h"

enum { REMAP_RANK = 8 };

/* ---- One input position for each output position ---- */

typedef struct remapping {
  uint32_t changed; /* a bit for each axis */
  const void* rule;
  /* Negative for the filler. */
  int64_t (*source)(const fer_call* call, const void* rule, int axis, int64_t position);
  fer_binding filler;
} remapping;

static bool is_changed(const remapping* map, int axis) { return (map->changed >> axis & 1) != 0; }

static fer_status share_sources(fer_call* call, const remapping* map, fer_binding* out_table) {
  const fer_shape* shape = &call->outputs[0].shape;
  int64_t count = 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    count += is_changed(map, axis) ? shape->dims[axis] : 0;
  }
  int32_t* table = NULL;
  FER_TRY(fer_arena_new(call->arena, count, &table));
  int32_t* next = table;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    for (int64_t position = 0; is_changed(map, axis) && position < shape->dims[axis]; position++) {
      *next++ = (int32_t)map->source(call, map->rule, axis, position);
    }
  }
  return fer_gpu_share_table(call, table, (size_t)count * sizeof *table, out_table);
}

static fer_status remap(fer_call* call, const remapping* map) {
  const fer_shape* input = &call->inputs[0].shape;
  const fer_operand* output = &call->outputs[0];
  if (map->changed == 0) {
    return fer_gpu_view(call);
  }
  fer_remap_job job = {.x = fer_bind_input(0),
                       .filler = map->filler,
                       .y = fer_bind_output(0),
                       .count = (uint32_t)output->count};
  int32_t row = 0;
  for (int axis = input->rank - 1; axis >= 0; axis--) {
    const uint32_t size = (uint32_t)output->shape.dims[axis];
    if (job.rank > 0 && !is_changed(map, axis) && !is_changed(map, axis + 1)) {
      job.sizes[job.rank - 1] *= size;
      continue;
    }
    if (job.rank == REMAP_RANK) {
      return fer_node_fail(call->node, FER_UNSUPPORTED,
                           "a GPU takes %d axes here, and it has %d; give the node to the CPU in "
                           "the device map",
                           REMAP_RANK, input->rank);
    }
    job.sizes[job.rank] = size;
    job.strides[job.rank] = (uint32_t)fer_shape_product(input, axis + 1, input->rank);
    job.rows[job.rank++] = is_changed(map, axis) ? row : -1;
    row += is_changed(map, axis) ? (int32_t)size : 0;
  }
  job.quads = job.rows[0] < 0 && job.sizes[0] % 4 == 0;
  job.grid = fer_grid_of_items(call, output->count / (job.quads ? 4 : 1));
  FER_TRY(fer_gpu_check_counts(call));
  FER_TRY(share_sources(call, map, &job.table));
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.x, &job.filler}, 3);
  return fer_launch_remap(call, &job);
}

static int64_t pad_source(const fer_call* call, const void* rule, int axis, int64_t position) {
  const fer_padding* padding = rule;
  const int64_t cropped = fer_max(-padding->before[axis], 0);
  const int64_t kept =
      call->inputs[0].shape.dims[axis] - cropped + fer_min(padding->after[axis], 0);
  const int64_t place = position - fer_max(padding->before[axis], 0);
  if (place >= 0 && place < kept) {
    return cropped + place;
  }
  if (kept <= 0 || padding->mode == FER_PAD_CONSTANT) {
    return -1;
  }
  if (padding->mode == FER_PAD_WRAP) {
    return cropped + (((place % kept) + kept) % kept);
  }
  const int64_t reflected = place < 0 ? -place : (2 * (kept - 1)) - place;
  return cropped + fer_clamp(padding->mode == FER_PAD_REFLECT ? reflected : place, 0, kept - 1);
}

static fer_status reshape_pad(fer_call* call) {
  fer_call_facts facts;
  fer_padding padding;
  FER_TRY(fer_read_padding(fer_call_inference(call, &facts), &padding));
  remapping map = {.rule = &padding, .source = pad_source};
  if (fer_call_input(call, 2) != NULL && call->inputs[2].count > 0) {
    map.filler = fer_bind_input(2);
  }
  for (int axis = 0; axis < call->inputs[0].shape.rank; axis++) {
    map.changed |= (uint32_t)(padding.before[axis] != 0 || padding.after[axis] != 0) << axis;
  }
  return remap(call, &map);
}

static int64_t nearest_source(const fer_call* call, const void* rule, int axis, int64_t position) {
  (void)call;
  return fer_resize_nearest(rule, axis, position);
}

static fer_status resize_nearest(fer_call* call, const fer_resize* resize, uint32_t changed) {
  remapping map = {.changed = changed, .rule = resize, .source = nearest_source};
  if (resize->mapping == FER_MAP_CROP) {
    const fer_dtype dtype = fer_edge_dtype(fer_node_input(call->node, 0));
    FER_TRY(fer_gpu_share_number(call, dtype, resize->extrapolation_value, &map.filler));
  }
  return remap(call, &map);
}

/* ---- Filters ---- */

typedef struct tap {
  int32_t position;
  float weight;
} tap;

static fer_status share_taps(fer_call* call, const fer_resize* resize, int axis,
                             fer_binding* out_table) {
  const int64_t count = fer_resize_tap_count(resize, axis);
  const int64_t rows = resize->axes[axis].output;
  int64_t* positions = NULL;
  double* weights = NULL;
  tap* table = NULL;
  FER_TRY(fer_arena_new(call->arena, count, &positions));
  FER_TRY(fer_arena_new(call->arena, count, &weights));
  FER_TRY(fer_arena_new(call->arena, rows * count, &table));
  for (int64_t row = 0; row < rows; row++) {
    fer_resize_taps(resize, axis, row, positions, weights);
    for (int64_t index = 0; index < count; index++) {
      table[(row * count) + index] = (tap){(int32_t)positions[index], (float)weights[index]};
    }
  }
  return fer_gpu_share_table(call, table, (size_t)(rows * count) * sizeof *table, out_table);
}

/* Of the axes that are left, one that shrinks if there is any: that keeps the scratch small. */
static int next_axis(const fer_resize* resize, uint32_t left) {
  int chosen = -1;
  for (int axis = 0; axis < FER_MAX_RANK; axis++) {
    if ((left >> axis & 1) != 0 &&
        (chosen < 0 || resize->axes[axis].output < resize->axes[axis].input)) {
      chosen = axis;
    }
  }
  return chosen;
}

static fer_status resize_filtered(fer_call* call, const fer_resize* resize, uint32_t changed) {
  FER_TRY(fer_gpu_check_counts(call));
  fer_shape shape = call->inputs[0].shape;
  fer_resample_job job = {.y = fer_bind_input(0), .outside = (float)resize->extrapolation_value};
  while (changed != 0) {
    const int axis = next_axis(resize, changed);
    changed &= ~(1U << axis);
    job.source_extent = (uint32_t)shape.dims[axis];
    shape.dims[axis] = resize->axes[axis].output;
    const int64_t count = fer_shape_count(&shape);
    const int64_t inner = fer_shape_product(&shape, axis + 1, shape.rank);
    const int64_t width = inner % 4 == 0 ? 4 : 1;
    job.x = job.y;
    job.y = fer_bind_output(0);
    if (changed != 0) {
      FER_TRY(fer_gpu_reserve_scratch(call, (size_t)count * sizeof(float), &job.y));
    }
    FER_TRY(share_taps(call, resize, axis, &job.table));
    job.grid = fer_grid_of_items(call, count / width);
    job.quads = width == 4;
    job.count = (uint32_t)(count / width);
    job.extent = (uint32_t)shape.dims[axis];
    job.inner = (uint32_t)(inner / width);
    job.taps = (uint32_t)fer_resize_tap_count(resize, axis);
    FER_TRY(fer_launch_resample(call, &job));
  }
  return FER_OK;
}

static fer_status reshape_resize(fer_call* call) {
  fer_call_facts facts;
  fer_resize resize;
  FER_TRY(fer_read_resize(fer_call_inference(call, &facts), &resize));
  uint32_t changed = 0;
  for (int axis = 0; axis < call->inputs[0].shape.rank; axis++) {
    changed |= (uint32_t)fer_resize_changes_axis(&resize, axis) << axis;
  }
  return resize.mode == FER_RESIZE_NEAREST || changed == 0
             ? resize_nearest(call, &resize, changed)
             : resize_filtered(call, &resize, changed);
}

static bool accepts_pad(const fer_node* node) {
  return fer_rank_is_within(node, 0, REMAP_RANK) && fer_gpu_fits_bindings(node);
}

static bool accepts_resize(const fer_node* node) {
  return accepts_pad(node) &&
         (fer_text_equal(fer_node_string(node, "mode", "nearest"), "nearest") ||
          fer_dtype_in(fer_edge_dtype(node->inputs[0].edge), FER_GPU_FLOATS));
}

const fer_kernel fer_gpu_resize_kernels[] = {
    {.op = "Pad", .dtypes = FER_GPU_MOVABLE, .accepts = accepts_pad, .reshape = reshape_pad},
    {.op = "Resize",
     .dtypes = FER_GPU_MOVABLE,
     .accepts = accepts_resize,
     .reshape = reshape_resize},
    {0},
};
