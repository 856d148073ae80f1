#include "backends/cpu/dense/direct.h"

#include "backends/cpu/simd/pairs.h"
#include "core/base/checked.h"

enum { MOST_BLOCK_PIXELS = 256, FEWEST_BLOCK_PIXELS = 96 };

typedef struct job {
  const fer_call* call;
  const fer_direct_plan* plan;
} job;

static bool is_pointwise(const fer_window_axis* axis) {
  return axis->kernel == 1 && axis->stride == 1 && axis->output == axis->input;
}

/* Every strip reads the block's input again, which should stay in the cache. But every block reads
 * the weights again, so few pixels are not divided. */
static int64_t block_pixels(const fer_convolution* geometry, const fer_plane* plane) {
  if (geometry->batch * fer_window_output_count(&geometry->window) <= MOST_BLOCK_PIXELS) {
    return MOST_BLOCK_PIXELS;
  }
  const int64_t floats = geometry->input_channels *
                         fer_min(plane->down.stride, plane->down.kernel) *
                         fer_min(plane->across.stride, plane->across.kernel);
  return fer_clamp(3 * fer_cached_floats() / 2 / floats, FEWEST_BLOCK_PIXELS, MOST_BLOCK_PIXELS);
}

fer_status fer_direct_reshape(fer_call* call, fer_direct_plan* plan) {
  const fer_convolution* geometry = &((const fer_plain_convolution*)call->prepared)->geometry;
  const fer_plane plane = fer_plane_of(&geometry->window);
  plan->pointwise =
      is_pointwise(&plane.down) && is_pointwise(&plane.across) && !geometry->planar_input;
  call->label = plan->pointwise ? "builtin:pointwise" : "builtin:direct";
  FER_TRY(fer_pack_filters(call, FER_WEIGHTS_INPUT, geometry->groups, &plan->weights));
  plan->row_size = plan->pointwise ? 1 : plane.across.output;
  const int64_t rows =
      geometry->batch * fer_window_output_count(&geometry->window) / plan->row_size;
  const bool pairs = !geometry->planar_input && geometry->input_channels % FER_PAIRED_STEP == 0 &&
                     geometry->input_channels >= 2 * FER_PAIRED_STEP &&
                     fer_pairs_pay(call, &plan->weights, rows * plan->row_size);
  const bool streams = plan->pointwise && !pairs && fer_stays_cached(&plan->weights.layout);
  const int64_t most_rows =
      streams ? rows : fer_divide_up(block_pixels(geometry, &plane), plan->row_size);
  plan->partition =
      pairs ? fer_paired_partition(call, &plan->weights, rows, plan->row_size, most_rows)
            : fer_partition_of(&plan->weights.layout, rows, plan->row_size, most_rows,
                               fer_useful_threads(call));
  const int64_t block_rows = fer_divide_up(rows, plan->partition.row_blocks);
  if (pairs) {
    FER_TRY(fer_paired_reshape(call, &plan->weights, block_rows * plan->row_size, &plan->paired));
  }
  if (plan->pointwise) {
    return FER_OK;
  }
  FER_TRY(fer_patches_reshape(call, geometry, plane, block_rows, &plan->patches));
  return fer_reserve_workspace(call, 1, FER_MARK_FLOATS, &plan->marks);
}

/* Sets the left operand of `product` to the block's rows, in the first group. */
static void point_at_rows(const job* self, const fer_sector* block, int worker,
                          fer_panel_product* product) {
  const fer_direct_plan* plan = self->plan;
  if (plan->pointwise) {
    product->depth = plan->weights.layout.depth;
    product->a_step = product->depth * plan->weights.layout.matrices;
    product->a = fer_float_at(self->call->inputs[0].data, block->first_row * product->a_step);
    return;
  }
  if (fer_move_mark(self->call, plan->marks, worker, block->first_row)) {
    fer_locate_patches(self->call, &plan->patches, block->first_row, block->rows, worker);
  }
  fer_use_patches(self->call, &plan->patches, block->first_row, block->rows, worker, product);
}

static void convolve_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const job* self = context;
  const fer_direct_plan* plan = self->plan;
  const fer_plain_convolution* plain = self->call->prepared;
  const fer_epilogue epilogue = fer_epilogue_of_call(self->call, &plain->activation);
  const fer_group_sizes sizes = fer_group_sizes_of(&plain->geometry);
  const fer_sector block = fer_partition_block(&plan->partition, index);
  const fer_sector pixels = {0, block.rows * plan->row_size, block.first_strip, block.strips};
  for (int64_t group = 0; group < plain->geometry.groups; group++) {
    fer_panel_product product =
        fer_product_into(&epilogue, plain->geometry.output_channels,
                         block.first_row * plan->row_size, group * sizes.outputs);
    point_at_rows(self, &block, worker, &product);
    product.a = fer_float_at(product.a, group * sizes.inputs);
    if (plan->paired.survey != NULL) {
      fer_multiply_paired(self->call, &plan->paired, &product, &plan->weights, pixels, worker);
    } else {
      fer_multiply_block(&product, &plan->weights, group, pixels);
    }
  }
}

void fer_direct_run(const fer_call* call, fer_direct_plan* plan) {
  job self = {call, plan};
  fer_paired_start(call, &plan->paired);
  fer_strips_update(call, &plan->weights);
  if (!plan->pointwise) {
    fer_clear_marks(call, plan->marks);
  }
  fer_run_blocks(call, fer_partition_count(&plan->partition), convolve_block, &self);
}
