#include "backends/cpu/dense/winograd.h"

typedef struct job {
  const fer_call* call;
  const fer_convolution* geometry;
  const fer_winograd_plan* plan;
  const fer_winograd_routines* routines;
} job;

/* A tile of a block: where its corner is in the output, and where it is in the workspaces. */
typedef struct place {
  int64_t image;
  int64_t y;
  int64_t x;
  int64_t group;
  int64_t member;
} place;

static place first_place(const fer_winograd_plan* plan, int64_t tile) {
  const int64_t row = tile / fer_tiles_along(&plan->plane.across);
  const int64_t image = row / fer_tiles_along(&plan->plane.down);
  return (place){image, (row - (image * fer_tiles_along(&plan->plane.down))) * FER_TILE_SIDE,
                 (tile - (row * fer_tiles_along(&plan->plane.across))) * FER_TILE_SIDE, 0, 0};
}

static void move_on(const fer_winograd_plan* plan, place* at) {
  at->x += FER_TILE_SIDE;
  if (at->x >= plan->plane.across.output) {
    at->x = 0;
    at->y += FER_TILE_SIDE;
  }
  if (at->y >= plan->plane.down.output) {
    at->y = 0;
    at->image++;
  }
  if (++at->member == plan->group_tiles) {
    at->member = 0;
    at->group++;
  }
}

/* The input patch of a tile, or the tile itself in the output. */
static fer_patch locate(const job* self, const place* at, bool in_input) {
  const fer_window_axis* down = &self->plan->plane.down;
  const fer_window_axis* across = &self->plan->plane.across;
  const int64_t y = at->y - (in_input ? down->pad_begin : 0);
  const int64_t x = at->x - (in_input ? across->pad_begin : 0);
  const int64_t height = in_input ? down->input : down->output;
  const int64_t width = in_input ? across->input : across->output;
  const int64_t side = in_input ? FER_PATCH_SIDE : FER_TILE_SIDE;
  const int64_t channels =
      in_input ? self->geometry->input_channels : self->geometry->output_channels;
  const int64_t row = (at->image * height) + fer_clamp(y, 0, height - 1);
  return (fer_patch){.first = ((row * width) + fer_clamp(x, 0, width - 1)) * channels,
                     .row_step = width * channels,
                     .pixel_step = channels,
                     .top = (int)fer_clamp(-y, 0, side),
                     .bottom = (int)fer_clamp(height - y, 0, side),
                     .left = (int)fer_clamp(-x, 0, side),
                     .right = (int)fer_clamp(width - x, 0, side)};
}

static void transform_slice(const job* self, const fer_sector* block, int64_t slice,
                            float* patches) {
  const fer_winograd_plan* plan = self->plan;
  const int64_t channel = slice * plan->slice;
  const int64_t group_step = FER_POSITIONS * plan->patch_step;
  patches += slice * plan->groups * group_step;
  place at = first_place(plan, block->first_row);
  for (int64_t i = 0; i < block->rows; i++, move_on(plan, &at)) {
    fer_patch patch = locate(self, &at, true);
    patch.first += channel;
    patch.channels = fer_min(self->geometry->input_channels - channel, plan->slice);
    self->routines->transform_patch(self->call->inputs[0].data, &patch,
                                    patches + (at.group * group_step) + (at.member * plan->slice),
                                    plan->patch_step);
  }
}

static int64_t slice_count(const job* self) {
  return fer_divide_up(self->geometry->input_channels, self->plan->slice);
}

static void transform_shared_slice(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  (void)worker;
  const job* self = context;
  const fer_partition* partition = &self->plan->partition;
  const int64_t row_block = index / slice_count(self);
  const fer_sector block = fer_partition_block(partition, row_block * partition->strip_blocks);
  transform_slice(self, &block, index % slice_count(self),
                  fer_workspace_at(self->call, self->plan->patches, (int)row_block));
}

static void finish_tiles(const job* self, const fer_sector* block, const float* sums) {
  const fer_plain_convolution* plain = self->call->prepared;
  const fer_epilogue epilogue = fer_epilogue_of_call(self->call, &plain->activation);
  const fer_strip_layout* layout = &self->plan->weights.layout;
  const int64_t column = block->first_strip * layout->width;
  const fer_panel_product into = fer_product_into(&epilogue, layout->columns, 0, column);
  const fer_tile_results results = {into.bias, into.start, into.activation, into.c};
  const int64_t step = self->plan->sum_step;
  place at = first_place(self->plan, block->first_row);
  for (int64_t i = 0; i < block->rows; i++, move_on(self->plan, &at)) {
    fer_patch tile = locate(self, &at, false);
    tile.channels = fer_min(layout->columns - column, layout->width);
    const float* own = sums + (at.group * FER_POSITIONS * step) + (at.member * layout->width);
    self->routines->transform_sums(own, step, &tile, &results);
  }
}

/* One slice of the channels, for a block of tiles and a strip. */
typedef struct step {
  int64_t tiles;
  int64_t channels;
  const float* patches;
  const float* filters;
  fer_upcoming upcoming;
  bool adds;
  float* sums;
} step;

static void multiply_kept(const job* self, const step* now) {
  const fer_winograd_plan* plan = self->plan;
  const int64_t width = plan->weights.layout.width;
  const int64_t size = now->channels * width;
  fer_panel_product product = {.rows = now->tiles,
                               .columns = width,
                               .depth = now->channels,
                               .a_step = plan->slice,
                               .b_step = width,
                               .upcoming_floats = size,
                               .alpha = 1,
                               .start_step = width,
                               .c_step = width};
  for (int position = 0; position < FER_POSITIONS; position++) {
    product.a = now->patches + (position * plan->patch_step);
    product.b = now->filters + (position * size);
    product.upcoming = now->filters + ((position + 1) * size);
    product.c = now->sums + (position * plan->sum_step);
    product.start = now->adds ? product.c : NULL;
    FER_SIMD_SELECT(fer_panel)->multiply(&product);
  }
}

static void multiply_in_cache(const job* self, const step* now, int worker) {
  const fer_winograd_plan* plan = self->plan;
  const fer_tile_slice slice = {.tiles = now->tiles,
                                .channels = now->channels,
                                .patches = now->patches,
                                .patch_step = plan->patch_step,
                                .tile_step = plan->slice,
                                .filters = now->filters,
                                .room = fer_workspace_at(self->call, plan->filters, worker),
                                .upcoming = now->upcoming.data,
                                .upcoming_bytes = now->upcoming.bytes,
                                .adds = now->adds,
                                .sums = now->sums,
                                .sum_step = plan->sum_step};
  self->routines->multiply_slice(&slice);
}

/* The filters stay in the first-level cache for all groups, which fetch the next. */
static void multiply_in_registers(const job* self, const step* now) {
  const fer_winograd_plan* plan = self->plan;
  const int64_t fetches = FER_PATCH_SIDE * now->channels;
  const int64_t groups = fer_divide_up(now->tiles, FER_GROUP_TILES);
  fer_tile_group group = {.channels = now->channels,
                          .patches = now->patches,
                          .filters = now->filters,
                          .upcoming = now->upcoming.data,
                          .upcoming_step = fer_divide_up(now->upcoming.bytes, groups * fetches),
                          .adds = now->adds,
                          .sums = now->sums};
  for (int64_t tile = 0; tile < now->tiles; tile += FER_GROUP_TILES) {
    group.tiles = (int)fer_min(now->tiles - tile, FER_GROUP_TILES);
    self->routines->multiply_group(&group);
    group.patches += FER_POSITIONS * plan->patch_step;
    group.sums += FER_POSITIONS * plan->sum_step;
    group.upcoming = (const char*)group.upcoming + (fetches * group.upcoming_step);
  }
}

static void find_filters(const job* self, int64_t strip, int64_t channel, int worker, step* now) {
  const fer_strips* weights = &self->plan->weights;
  const int64_t rows = self->plan->method == FER_FILTERS_KEPT ? FER_POSITIONS : FER_FILTER_TAPS;
  if (weights->expand != NULL) {
    float* expanded = fer_workspace_at(self->call, self->plan->expanded, worker);
    now->upcoming = weights->expand(weights, strip, channel * rows, now->channels * rows, expanded);
    now->filters = expanded;
    return;
  }
  const int64_t floats = now->channels * rows * weights->layout.width;
  now->filters =
      fer_float_at(fer_strip_at(weights, 0, strip), channel * rows * weights->layout.width);
  now->upcoming = (fer_upcoming){now->filters + floats, floats * (int64_t)sizeof(float)};
}

static void multiply_slices(const job* self, const fer_sector* block, const float* patches,
                            int worker) {
  const fer_winograd_plan* plan = self->plan;
  const int64_t channels = self->geometry->input_channels;
  step now = {.tiles = block->rows,
              .patches = patches,
              .sums = fer_workspace_at(self->call, plan->sums, worker)};
  for (int64_t channel = 0; channel < channels; channel += plan->slice) {
    now.channels = fer_min(channels - channel, plan->slice);
    find_filters(self, block->first_strip, channel, worker, &now);
    now.adds = channel > 0;
    if (plan->method == FER_FILTERS_KEPT) {
      multiply_kept(self, &now);
    } else if (plan->method == FER_FILTERS_IN_CACHE) {
      multiply_in_cache(self, &now, worker);
    } else {
      multiply_in_registers(self, &now);
    }
    now.patches += plan->groups * FER_POSITIONS * plan->patch_step;
  }
}

static void convolve_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const job* self = context;
  const fer_winograd_plan* plan = self->plan;
  fer_sector block = fer_partition_block(&plan->partition, index);
  if (plan->method == FER_FILTERS_IN_REGISTERS) {
    block.first_row *= FER_GROUP_TILES;
    block.rows = fer_min(block.rows * FER_GROUP_TILES, plan->tiles - block.first_row);
  }
  const int owner = plan->shares_patches ? (int)(index / plan->partition.strip_blocks) : worker;
  float* patches = fer_workspace_at(self->call, plan->patches, owner);
  if (!plan->shares_patches && fer_move_mark(self->call, plan->marks, worker, block.first_row)) {
    for (int64_t slice = 0; slice < slice_count(self); slice++) {
      transform_slice(self, &block, slice, patches);
    }
  }
  multiply_slices(self, &block, patches, worker);
  finish_tiles(self, &block, fer_workspace_at(self->call, plan->sums, worker));
}

void fer_winograd_run(const fer_call* call, fer_winograd_plan* plan) {
  job self = {call, &((const fer_plain_convolution*)call->prepared)->geometry, plan,
              FER_SIMD_SELECT(fer_winograd)};
  if (plan->weights.expand == NULL) {
    fer_strips_update(call, &plan->weights);
  }
  if (plan->shares_patches) {
    fer_run_blocks(call, plan->partition.row_blocks * slice_count(&self), transform_shared_slice,
                   &self);
  }
  fer_clear_marks(call, plan->marks);
  fer_run_blocks(call, fer_partition_count(&plan->partition), convolve_block, &self);
}
