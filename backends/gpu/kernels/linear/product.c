#include "backends/gpu/kernels/linear/product.h"

#include <string.h>

#include "backends/gpu/kernels/linear/tiling.h"
#include "backends/gpu/tuning.h"
#include "core/base/checked.h"
#include "shaders/add_parts.h"
#include "shaders/multiply_matrices.h"
#include "shaders/multiply_tiles.h"
#include "shaders/multiply_vector.h"

enum {
  MOST_VECTOR_ROWS = 4,
  LEAST_VECTOR_DEPTH = 32,
  FEW_LANES = 32,
  MANY_COLUMNS = 4096,
  TUNED_TILINGS = 16,
};

/* A product whose operands are in place. */
typedef struct arranged {
  const fer_gpu_product* product;
  fer_binding a;
  fer_binding b;
  fer_binding factors;
  fer_binding offsets;
  int64_t tap_depth;
  fer_tiled_shape shape;
  fer_gpu_epilogue epilogue;
  const fer_tiling* tilings;
} arranged;

#define PRODUCT_MEMBERS(self)                                                                     \
  FER_EPILOGUE_MEMBERS(&(self)->epilogue, (self)->shape.columns), .a = (self)->a, .b = (self)->b, \
      .factors = (self)->factors, .offsets = (self)->offsets,                                     \
      .block = (uint32_t)((self)->product->levels.block / 8),                                     \
      .stage_side = (uint32_t)(self)->product->stage.side,                                        \
      .stage_kind = (self)->product->stage.activation.kind,                                       \
      .stage_alpha = (self)->product->stage.activation.alpha,                                     \
      .stage_beta = (self)->product->stage.activation.beta,                                       \
      .window_rank = (self)->product->window_rank, .rows = (uint32_t)(self)->shape.rows,          \
      .columns = (uint32_t)(self)->shape.columns, .depth = (uint32_t)(self)->shape.depth,         \
      .tap_depth = (uint32_t)fer_max((self)->tap_depth, 1),                                       \
      .batches = (uint32_t)(self)->shape.batches, .groups = (uint32_t)(self)->product->groups

#define TILING_MEMBERS(call, tiling)                                                             \
  .grid = fer_grid_of_groups(call, (tiling)->group_count, (tiling)->group_size),                 \
  .down = (tiling)->tile.down, .across = (tiling)->tile.across, .slices = (tiling)->tile.slices, \
  .rows_each = (tiling)->tile.rows_each, .columns_each = (tiling)->tile.columns_each,            \
  .steps_each = (tiling)->tile.steps_each, .shared_quads = (tiling)->shared_quads,               \
  .parts = (uint32_t)(tiling)->parts, .part_depth = (uint32_t)(tiling)->part_depth

static fer_status launch_vector(fer_call* call, const arranged* self) {
  const fer_tiled_shape* shape = &self->shape;
  const bool is_narrow = shape->depth >= FER_GPU_GROUP && shape->columns < MANY_COLUMNS;
  const int64_t lanes = is_narrow ? FER_GPU_GROUP : FEW_LANES;
  const int64_t across = fer_divide_up(shape->columns, FER_GPU_GROUP / lanes * 4);
  fer_multiply_vector_job job = {
      PRODUCT_MEMBERS(self),
      .grid = fer_grid_of_groups(call, shape->batches * shape->rows * across, FER_GPU_GROUP),
      .lanes = (uint32_t)lanes, .parts = 1};
  memcpy(job.geometry, self->product->geometry, sizeof job.geometry);
  call->label = "vector";
  return fer_launch_multiply_vector(call, &job);
}

static fer_status launch_tiles(fer_call* call, const arranged* self, const fer_tiling* tiling) {
  if (!self->shape.uses_matrices) {
    fer_multiply_tiles_job job = {PRODUCT_MEMBERS(self), TILING_MEMBERS(call, tiling)};
    memcpy(job.geometry, self->product->geometry, sizeof job.geometry);
    call->label = "tiles";
    return fer_launch_multiply_tiles(call, &job);
  }
  const uint64_t* size = fer_call_limits(call)->matrix_size;
  fer_multiply_matrices_job job = {
      PRODUCT_MEMBERS(self), TILING_MEMBERS(call, tiling), .matrix_rows = (uint32_t)size[0],
      .matrix_columns = (uint32_t)size[1], .matrix_depth = (uint32_t)size[2]};
  memcpy(job.geometry, self->product->geometry, sizeof job.geometry);
  call->label = "cooperative-matrices";
  return fer_launch_multiply_matrices(call, &job);
}

static fer_status launch_in_parts(fer_call* call, const arranged* self, const fer_tiling* tiling) {
  const int64_t channels = self->shape.columns * self->product->groups;
  const int64_t rows = self->shape.rows * self->shape.batches / self->product->groups;
  fer_binding sums;
  FER_TRY(fer_gpu_reserve_floats(call, tiling->parts * rows, channels, &sums));
  arranged partial = *self;
  partial.epilogue = fer_gpu_plain_epilogue(sums);
  FER_TRY(launch_tiles(call, &partial, tiling));
  const fer_add_parts_job job = {
      FER_EPILOGUE_MEMBERS(&self->epilogue, channels),
      .grid = fer_grid_of_items(call, rows * fer_divide_up(channels, 4)),
      .sums = sums,
      .rows = (uint32_t)rows,
      .channels = (uint32_t)channels,
      .parts = (uint32_t)tiling->parts,
  };
  return fer_launch_add_parts(call, &job);
}

static fer_status launch_tiling(fer_call* call, int way, const void* context) {
  const arranged* self = context;
  const fer_tiling* tiling = &self->tilings[way];
  return tiling->parts > 1 ? launch_in_parts(call, self, tiling) : launch_tiles(call, self, tiling);
}

static fer_status bind_stage(fer_call* call, int64_t multiple, arranged* self) {
  const fer_arranged_form form = {multiple, .keeps_floats = true};
  const int64_t taps = self->product->stage.side * self->product->stage.side;
  const int64_t channels = self->product->b.sizes[FER_ARRANGED_RANK - 1];
  const fer_arrangement filters = {{1, 1, taps, channels}, {0, 0, 1, taps}};
  const fer_arrangement bias = {{1, 1, 1, channels}, {0, 0, 0, 1}};
  FER_TRY(fer_gpu_arrange_input(call, 1, &filters, form, &self->factors));
  return fer_call_input(call, 2) != NULL
             ? fer_gpu_arrange_input(call, 2, &bias, form, &self->offsets)
             : FER_OK;
}

static fer_status bind_operands(fer_call* call, fer_arranged_form form, arranged* self) {
  const fer_gpu_product* product = self->product;
  const fer_arranged_form a_form = {form.multiple, .needs_halves = form.needs_halves};
  FER_TRY(fer_gpu_arrange_input(call, 0, &product->a, a_form, &self->a));
  if (product->levels.packing.data != NULL) {
    self->factors = product->levels.scales;
    self->offsets = product->levels.zeros;
    return fer_gpu_pack(call, &product->levels.packing, &product->b, form.multiple, &self->b);
  }
  if (product->stage.side > 0) {
    FER_TRY(bind_stage(call, form.multiple, self));
  }
  return fer_gpu_arrange_input(call, product->b_input, &product->b, form, &self->b);
}

fer_status fer_gpu_multiply(fer_call* call, const fer_gpu_product* product) {
  if (product->batches == 0 || product->rows == 0 || product->columns == 0) {
    return FER_OK;
  }
  FER_TRY(fer_gpu_check_countable(call, product->batches * product->rows, product->columns));
  const int64_t depth = product->b.sizes[FER_ARRANGED_RANK - 1];
  const bool is_vector = product->window_rank == 0 && product->stage.side == 0 &&
                         product->rows <= MOST_VECTOR_ROWS && depth >= LEAST_VECTOR_DEPTH;
  const bool suits_matrices = !product->keeps_floats && fer_place_takes_matrices(call->node->place);
  const bool uses_matrices = suits_matrices && !is_vector;
  /* The weights' layout does not depend on the rows, so that all plans share one copy. */
  const int64_t multiple = suits_matrices || product->levels.packing.data != NULL ? 8 : 4;
  const int64_t tap_depth = fer_divide_up(depth, multiple) * multiple / (uses_matrices ? 8 : 4);
  arranged self = {
      product,
      .tap_depth = tap_depth,
      .shape = {uses_matrices, product->batches, product->rows, product->columns,
                product->taps * tap_depth},
      .epilogue = product->epilogue,
  };
  FER_TRY(bind_operands(call, (fer_arranged_form){multiple, uses_matrices, product->keeps_floats},
                        &self));
  if (is_vector) {
    return launch_vector(call, &self);
  }
  fer_tiling tilings[TUNED_TILINGS];
  const int most = fer_gpu_may_tune(call) ? TUNED_TILINGS : 1;
  const int count = fer_rank_tilings(fer_call_limits(call), &self.shape, most, tilings);
  self.tilings = tilings;
  return fer_gpu_offer_ways(call, count, launch_tiling, &self);
}
