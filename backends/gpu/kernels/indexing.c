/* Operators that read or write at positions which another tensor lists. */
#include "core/ops/indexing.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/elementwise.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/walk.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/math/binary.h"
#include "shaders/append.h"
#include "shaders/index.h"

/* The most axes in the shader's dense tensor, and the most indices in a tuple. */
enum { INDEX_RANK = 6 };

/* The axes of the dense tensor, with their strides in the data and in the indices; and the axes of
 * the data that a tuple of indices addresses. */
typedef struct addressing {
  fer_walk walk;
  int first_axis;
  int depth;
} addressing;

static void add_axis(addressing* self, int64_t size, int64_t data_stride, int64_t index_stride) {
  fer_walk_add_axis(&self->walk, &(fer_walk_axis){size, {data_stride, index_stride}});
}

static int64_t elements_from(const fer_shape* shape, int axis) {
  return fer_shape_product(shape, axis, shape->rank);
}

static addressing address_slices(const fer_call* call) {
  const fer_shape* data = &call->inputs[0].shape;
  const int axis = fer_checked_axis(call->node, 0, data->rank);
  addressing self = {.first_axis = axis, .depth = 1};
  add_axis(&self, fer_shape_product(data, 0, axis), elements_from(data, axis), 0);
  add_axis(&self, call->inputs[1].count, 0, 1);
  add_axis(&self, elements_from(data, axis + 1), 1, 0);
  return self;
}

static addressing address_elements(const fer_call* call) {
  const fer_shape* data = &call->inputs[0].shape;
  const fer_shape* indices = &call->inputs[1].shape;
  addressing self = {.first_axis = fer_checked_axis(call->node, 0, data->rank), .depth = 1};
  for (int axis = 0; axis < data->rank; axis++) {
    add_axis(&self, indices->dims[axis],
             axis == self.first_axis ? 0 : elements_from(data, axis + 1),
             elements_from(indices, axis + 1));
  }
  return self;
}

static addressing address_tuples(const fer_call* call) {
  const fer_shape* data = &call->inputs[0].shape;
  const fer_shape* indices = &call->inputs[1].shape;
  const bool batched = fer_node_is(call->node, "GatherND");
  const int axis = batched ? (int)fer_node_integer(call->node, "batch_dims", 0) : 0;
  addressing self = {.first_axis = axis, .depth = (int)indices->dims[indices->rank - 1]};
  add_axis(&self, fer_shape_product(data, 0, axis), elements_from(data, axis),
           elements_from(indices, axis));
  add_axis(&self, fer_shape_product(indices, axis, indices->rank - 1), 0, self.depth);
  add_axis(&self, elements_from(data, axis + self.depth), 1, 0);
  return self;
}

/* Whether the indices are known, and in range. */
static bool cannot_fail(const fer_call* call, const addressing* self) {
  const fer_operand* indices = &call->inputs[1];
  bool is_valid = indices->constant;
  for (int64_t position = 0; is_valid && position < indices->count; position++) {
    const int64_t size = call->inputs[0].shape.dims[self->first_axis + (position % self->depth)];
    const int64_t index = fer_load_integer(indices->dtype, indices->data, position);
    is_valid = index >= -size && index < size;
  }
  return is_valid;
}

static fer_status describe(const fer_call* call, const addressing* self, fer_index_job* job) {
  const fer_shape* data = &call->inputs[0].shape;
  if (self->walk.rank > INDEX_RANK || self->depth > INDEX_RANK) {
    return fer_node_fail(call->node, FER_UNSUPPORTED,
                         "a GPU takes %d axes here, and it has %d; give the node to the CPU in the "
                         "device map",
                         INDEX_RANK, data->rank);
  }
  job->count = 1;
  for (int place = 0; place < self->walk.rank; place++) {
    const fer_walk_axis* axis = &self->walk.axes[self->walk.rank - 1 - place];
    job->count *= (uint32_t)axis->size;
    job->sizes[place] = (uint32_t)axis->size;
    job->data_strides[place] = (uint32_t)axis->strides[0];
    job->index_strides[place] = (uint32_t)axis->strides[1];
  }
  job->depth = (uint32_t)self->depth;
  for (int place = 0; place < self->depth; place++) {
    job->bounds[place] = (uint32_t)data->dims[self->first_axis + place];
  }
  job->stride = (uint32_t)elements_from(data, self->first_axis + self->depth);
  const bool moves = job->reduction == FER_SCATTER_REPLACE;
  job->quads = moves && job->sizes[0] % 4 == 0 && job->data_strides[0] == 1 &&
               job->index_strides[0] == 0 && job->stride % 4 == 0;
  job->grid = fer_grid_of_items(call, job->count / (job->quads ? 4 : 1));
  job->indices = fer_bind_input(1);
  job->fault.kind = cannot_fail(call, self) ? FER_BIND_NOTHING : FER_BIND_FAULT;
  job->reporter = (uint32_t)call->node->step_index + 1;
  if (moves) {
    fer_bind_as_bits(call, (fer_binding*[]){&job->y, &job->x}, 2);
  }
  return FER_OK;
}

/* Data that passes the limit of a binding takes a dispatch for each band of it. */
static fer_status launch_in_bands(fer_call* call, const addressing* self, fer_index_job* job) {
  FER_TRY(describe(call, self, job));
  const fer_gpu_limits* limits = fer_call_limits(call);
  fer_binding* data = job->scatters ? &job->y : &job->x;
  const int64_t element = (int64_t)fer_binding_element_size(call, data);
  const int64_t grain = fer_max((int64_t)limits->alignment, 32);
  const int64_t band = fer_max((int64_t)limits->binding_size / grain, 1) * grain / element;
  const int64_t count = call->inputs[0].count;
  const size_t base = data->offset;
  for (int64_t start = 0; start == 0 || start < count; start += band) {
    job->band_start = (uint32_t)start;
    job->band_size = (uint32_t)fer_min(band, count - start);
    data->offset = base + (size_t)(start * element);
    data->size = job->band_size * (size_t)element;
    FER_TRY(fer_launch_index(call, job));
  }
  return FER_OK;
}

static bool has_tuples(const fer_node* node) {
  return fer_node_is(node, "GatherND") || fer_node_is(node, "ScatterND");
}

static addressing addressing_of(const fer_call* call) {
  if (fer_node_is(call->node, "Gather")) {
    return address_slices(call);
  }
  return has_tuples(call->node) ? address_tuples(call) : address_elements(call);
}

static fer_status reshape_gather(fer_call* call) {
  const addressing self = addressing_of(call);
  return launch_in_bands(call, &self,
                         &(fer_index_job){.x = fer_bind_input(0), .y = fer_bind_output(0)});
}

static fer_status scatter(fer_call* call, fer_binding to, fer_binding updates,
                          fer_scatter_reduction reduction) {
  const addressing self = addressing_of(call);
  fer_index_job job = {.x = updates, .y = to, .scatters = 1, .reduction = reduction};
  return launch_in_bands(call, &self, &job);
}

/* The data's own element counts too. */
static fer_status divide_by_counts(fer_call* call, fer_binding totals) {
  const int64_t count = call->outputs[0].count;
  fer_binding counts;
  FER_TRY(fer_gpu_reserve_scratch(call, (size_t)count * sizeof(float), &counts));
  FER_TRY(fer_gpu_fill(call, counts, count, 1));
  FER_TRY(scatter(call, counts, (fer_binding){0}, FER_SCATTER_ADD));
  fer_walk walk = {.bindings = {fer_bind_output(0), totals, counts}};
  fer_walk_add_axis(&walk, &(fer_walk_axis){count, {1, 1, 1}});
  return fer_gpu_combine(call, &walk, FER_BINARY_DIV);
}

/* Totals are kept in float32, however the data is stored. */
static fer_status scatter_with_totals(fer_call* call, fer_scatter_reduction reduction) {
  const int64_t count = call->outputs[0].count;
  const bool averages = reduction == FER_SCATTER_MEAN;
  fer_binding totals;
  fer_copy whole;
  fer_copy_of_rows(&whole, 1, count, 0, 0);
  FER_TRY(fer_gpu_reserve_scratch(call, (size_t)count * sizeof(float), &totals));
  FER_TRY(fer_gpu_copy(call, totals, fer_bind_input(0), &whole));
  FER_TRY(scatter(call, totals, fer_bind_input(2), averages ? FER_SCATTER_ADD : reduction));
  return averages ? divide_by_counts(call, totals)
                  : fer_gpu_copy(call, fer_bind_output(0), totals, &whole);
}

static fer_status reshape_scatter(fer_call* call) {
  fer_scatter_reduction reduction = FER_SCATTER_REPLACE;
  FER_TRY(fer_read_scatter_reduction(call->node, &reduction));
  if (reduction != FER_SCATTER_REPLACE) {
    return scatter_with_totals(call, reduction);
  }
  FER_TRY(fer_gpu_copy_whole(call));
  return scatter(call, fer_bind_output(0), fer_bind_input(2), reduction);
}

static fer_status reshape_tensor_scatter(fer_call* call) {
  FER_TRY(fer_gpu_copy_whole(call));
  const fer_operand* update = &call->inputs[1];
  const int axis = fer_checked_axis(call->node, -2, update->shape.rank);
  fer_append_job job = {
      .grid = fer_grid_of_items(call, update->count),
      .fault.kind = fer_call_input(call, 2) != NULL ? FER_BIND_FAULT : FER_BIND_NOTHING,
      .x = fer_bind_input(1),
      .starts = fer_bind_input(2),
      .y = fer_bind_output(0),
      .reporter = (uint32_t)call->node->step_index + 1,
      .count = (uint32_t)update->count,
      .rows = (uint32_t)fer_shape_product(&update->shape, 1, axis),
      .extent = (uint32_t)update->shape.dims[axis],
      .inner = (uint32_t)elements_from(&update->shape, axis + 1),
      .capacity = (uint32_t)call->outputs[0].shape.dims[axis],
      .circular = fer_text_equal(fer_node_string(call->node, "mode", "linear"), "circular")};
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.x}, 2);
  return fer_launch_append(call, &job);
}

/* At least the axes that the shader steps through, or the indices in a tuple. */
static int axes_needed(const fer_node* node) {
  const fer_shape* data = fer_edge_shape(fer_node_input(node, 0));
  const fer_shape* indices = fer_edge_shape(fer_node_input(node, 1));
  if (fer_node_is(node, "Gather") || data->rank <= INDEX_RANK || indices->rank < 1) {
    return 0;
  }
  if (has_tuples(node)) {
    const fer_dim depth = indices->dims[indices->rank - 1];
    return fer_dim_is_known(depth) ? (int)depth : data->rank;
  }
  const int indexed = fer_checked_axis(node, 0, data->rank);
  int count = 1;
  for (int axis = 1; axis < indices->rank; axis++) {
    count += axis == indexed || axis == indexed + 1 ||
             !fer_dims_equal(data->dims[axis], indices->dims[axis]);
  }
  return count;
}

static bool accepts_bands(const fer_node* node, const fer_edge* dense) {
  const uint64_t limit = fer_place_limits(node->place)->binding_size;
  return fer_gpu_fits_buffers(node) && fer_edge_fits(dense, limit) &&
         fer_edge_fits(fer_node_input(node, 1), limit) && axes_needed(node) <= INDEX_RANK;
}

static bool accepts_gather(const fer_node* node) {
  return accepts_bands(node, fer_node_output(node, 0));
}

static bool accepts_scatter(const fer_node* node) {
  return (fer_text_equal(fer_node_string(node, "reduction", "none"), "none") ||
          fer_inputs_are_in(node, 2, FER_GPU_FLOATS)) &&
         accepts_bands(node, fer_node_input(node, 2));
}

#define GATHER(type)                 \
  {.op = (type),                     \
   .dtypes = FER_GPU_MOVABLE,        \
   .accepts = accepts_gather,        \
   .unaligned_inputs = FER_INPUT(0), \
   .reshape = reshape_gather}
#define SCATTER(type, predicate, function) \
  {.op = (type),                           \
   .dtypes = FER_GPU_MOVABLE,              \
   .accepts = (predicate),                 \
   .in_place_inputs = FER_INPUT(0),        \
   .reshape = (function)}

const fer_kernel fer_gpu_indexing_kernels[] = {
    GATHER("Gather"),
    GATHER("GatherElements"),
    GATHER("GatherND"),
    SCATTER("ScatterElements", accepts_scatter, reshape_scatter),
    SCATTER("ScatterND", accepts_scatter, reshape_scatter),
    SCATTER("TensorScatter", fer_gpu_fits_bindings, reshape_tensor_scatter),
    {0},
};
