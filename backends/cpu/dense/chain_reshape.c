#include "backends/cpu/dense/chain.h"
#include "core/base/checked.h"

enum { LINE_FLOATS = 16, MOST_STEP_PIXELS = 256, FEWEST_STEP_PIXELS = 64 };

/* Whole vectors; and if they are many, an odd number of lines, so that the pixels of a row spread
 * over the cache's sets. */
static int64_t padded_step(int64_t channels) {
  const int64_t lines = fer_divide_up(channels, LINE_FLOATS);
  const int64_t lanes = FER_SIMD_SELECT(fer_panel)->lanes;
  return lines >= 8 ? (lines | 1) * LINE_FLOATS : fer_divide_up(channels, lanes) * lanes;
}

static fer_status pack(fer_call* call, int index, fer_stage_plan* stage) {
  if (fer_stage_mixes_channels(stage)) {
    return fer_pack_filters(call, fer_stage_input(index), 1, &stage->weights);
  }
  if (stage->kind == FER_STAGE_MAXIMUM) {
    return FER_OK;
  }
  const int64_t taps = stage->plane.down.kernel * stage->plane.across.kernel;
  const fer_strip_layout layout = {.matrices = 1,
                                   .depth = taps,
                                   .columns = stage->channels,
                                   .depth_stride = 1,
                                   .column_stride = taps,
                                   .width = padded_step(stage->channels)};
  return fer_pack_weights(call, fer_stage_input(index), layout, &stage->weights);
}

static fer_status take_stages(fer_call* call, const fer_stage* stages, fer_chain_plan* plan) {
  bool upright = true;
  for (int index = 0; index < plan->stage_count; index++) {
    upright = upright && fer_is_one_row(&stages[index].geometry.window);
  }
  call->operations = 0;
  for (int index = 0; index < plan->stage_count; index++) {
    const fer_convolution* geometry = &stages[index].geometry;
    const fer_window* window = &geometry->window;
    plan->stages[index] = (fer_stage_plan){
        .kind = stages[index].kind,
        .plane = upright ? fer_plane_of(window) : (fer_plane){window->axes[0], window->axes[1]},
        .input_channels = geometry->input_channels,
        .channels = geometry->output_channels,
        .activation = stages[index].activation};
    FER_TRY(pack(call, index, &plan->stages[index]));
    call->operations += fer_convolution_operations(geometry);
  }
  return FER_OK;
}

/* Has each stage of a pass compute about `pixels` at a time. Gives the floats in its rings. */
static double set_steps(fer_chain_plan* plan, const fer_chain_pass* pass, int64_t pixels) {
  const fer_partition* partition = &pass->partition;
  const int64_t block_channels =
      fer_divide_up(partition->strips, partition->strip_blocks) * pass->strip_width;
  double floats = 0;
  for (int index = pass->last; index >= pass->first; index--) {
    fer_stage_plan* stage = &plan->stages[index];
    const int64_t height = fer_max(stage->plane.down.output, 1);
    const int64_t width = fer_max(stage->plane.across.output, 1);
    stage->step_rows = fer_min(fer_divide_up(pixels, width), height);
    stage->ring = height;
    stage->pixel_step =
        index < plan->stage_count - 1 ? padded_step(stage->channels) : stage->channels;
    if (index < pass->last) {
      const fer_stage_plan* reader = stage + 1;
      stage->ring = fer_min(height, fer_axis_span(&reader->plane.down, reader->step_rows));
      stage->pixel_step = partition->by_strips ? padded_step(block_channels) : stage->pixel_step;
      floats += (double)(stage->ring * width * stage->pixel_step);
    }
  }
  return floats;
}

/* Steps are as long as the cache allows, and longer if the weights would leave it anyway. */
static fer_status reserve_rings(fer_call* call, fer_chain_plan* plan, const fer_chain_pass* pass) {
  int64_t weights = 0;
  for (int index = pass->first; index <= pass->last; index++) {
    weights += plan->stages[index].weights.layout.depth * plan->stages[index].channels;
  }
  const int64_t room = fer_cached_floats();
  int64_t pixels = MOST_STEP_PIXELS;
  while (set_steps(plan, pass, pixels) > (double)room && weights < 2 * room &&
         pixels > FEWEST_STEP_PIXELS) {
    pixels /= 2;
  }
  for (int index = pass->first; index < pass->last; index++) {
    fer_stage_plan* stage = &plan->stages[index];
    FER_TRY(fer_reserve_workspace(call, stage->ring * stage->plane.across.output, stage->pixel_step,
                                  &stage->workspace));
  }
  return FER_OK;
}

static fer_status reserve_tensors(fer_call* call, fer_chain_plan* plan) {
  int64_t floats[2] = {0};
  for (int index = 0; index < plan->pass_count - 1; index++) {
    const fer_stage_plan* stage = &plan->stages[plan->passes[index].last];
    const int64_t pixels = plan->batch * stage->plane.down.output * stage->plane.across.output;
    floats[index % 2] = fer_max(floats[index % 2], pixels * stage->pixel_step);
  }
  FER_TRY(fer_call_reserve_scratch(call, floats[0], sizeof(float), &plan->tensor_offsets[0]));
  return fer_call_reserve_scratch(call, floats[1], sizeof(float), &plan->tensor_offsets[1]);
}

static fer_status reserve_patches(fer_call* call, const fer_convolution* geometry,
                                  fer_chain_plan* plan) {
  const fer_stage_plan* stage = &plan->stages[0];
  if (stage->kind != FER_STAGE_DENSE || fer_window_output_count(&geometry->window) == 0) {
    return FER_OK;
  }
  if (!fer_patches_suit(geometry)) {
    return fer_node_fail(call->node, FER_UNSUPPORTED, "its first stage is nearly all padding");
  }
  return fer_patches_reshape(call, geometry, stage->plane, stage->step_rows, &plan->patches);
}

fer_status fer_chain_reshape(fer_call* call, const fer_stage* stages, int count,
                             fer_chain_plan* plan) {
  *plan = (fer_chain_plan){.batch = stages[0].geometry.batch, .stage_count = count};
  FER_TRY(fer_arena_new(call->arena, count, &plan->stages));
  FER_TRY(fer_arena_new(call->arena, count, &plan->passes));
  FER_TRY(take_stages(call, stages, plan));
  fer_choose_passes(plan, fer_useful_threads(call));
  for (int index = 0; index < plan->pass_count; index++) {
    FER_TRY(reserve_rings(call, plan, &plan->passes[index]));
  }
  FER_TRY(reserve_tensors(call, plan));
  FER_TRY(reserve_patches(call, &stages[0].geometry, plan));
  return fer_reserve_workspace(call, 1, sizeof(fer_chain_cursor) / sizeof(float), &plan->cursors);
}
