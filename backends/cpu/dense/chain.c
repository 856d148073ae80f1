#include "backends/cpu/dense/chain.h"

#include <string.h>

#include "backends/cpu/simd/depthwise.h"
#include "core/base/checked.h"

typedef struct job {
  const fer_call* call;
  const fer_chain_plan* plan;
  int pass_index;
} job;

/* A thread's way down one image of a block. */
typedef struct walk {
  const fer_call* call;
  const fer_chain_plan* plan;
  const fer_chain_pass* pass;
  const float* input; /* the pass's tensors, with all their images */
  float* output;
  fer_sector block;
  int64_t channel; /* the block's first, and their count, in the last stage */
  int64_t channels;
  int64_t image;
  int worker;
  int64_t* next_rows;
} walk;

static const float* optional_data(const fer_call* call, int input, int64_t index) {
  const fer_operand* operand = fer_call_input(call, input);
  return operand != NULL ? (const float*)operand->data + index : NULL;
}

/* Where a stage puts row `y`, from the block's first channel on. */
static float* row_of(const walk* self, int index, int64_t y) {
  const fer_stage_plan* stage = &self->plan->stages[index];
  const int64_t row_step = stage->plane.across.output * stage->pixel_step;
  if (index == self->pass->last) {
    return self->output + (((self->image * stage->ring) + y) * row_step) + self->channel;
  }
  float* ring = fer_workspace_at(self->call, stage->workspace, self->worker);
  return ring + (fer_ring_slot(y, stage->ring) * row_step);
}

static int64_t input_step_of(const walk* self, int index) {
  const fer_stage_plan* stage = &self->plan->stages[index];
  return index > 0 ? stage[-1].pixel_step : stage->input_channels;
}

/* Where a stage finds row `y` of its input, from the first channel that it reads. */
static const float* input_row_of(const walk* self, int index, int64_t y) {
  if (index > self->pass->first) {
    return row_of(self, index - 1, y);
  }
  const fer_stage_plan* stage = &self->plan->stages[index];
  const int64_t pixel = ((self->image * stage->plane.down.input) + y) * stage->plane.across.input;
  return fer_float_at(self->input, (pixel * input_step_of(self, index)) +
                                       (fer_stage_mixes_channels(stage) ? 0 : self->channel));
}

static const float* residual_for(const walk* self, int index, const float* results) {
  return index == self->plan->stage_count - 1
             ? optional_data(self->call, FER_RESIDUAL_INPUT, results - self->output)
             : NULL;
}

static void multiply_rows(const walk* self, int index, int64_t y, int64_t count) {
  const fer_stage_plan* stage = &self->plan->stages[index];
  fer_panel_product product = {
      .rows = count * stage->plane.across.output,
      .alpha = 1,
      .bias = optional_data(self->call, fer_stage_input(index) + 1, self->channel),
      .start_step = stage->pixel_step,
      .activation = stage->activation,
      .c = row_of(self, index, y),
      .c_step = stage->pixel_step};
  product.start = residual_for(self, index, product.c);
  if (stage->kind == FER_STAGE_DENSE) {
    const int64_t row = (self->image * stage->plane.down.output) + y;
    fer_locate_patches(self->call, &self->plan->patches, row, count, self->worker);
    fer_use_patches(self->call, &self->plan->patches, row, count, self->worker, &product);
  } else {
    product.a = input_row_of(self, index, y);
    product.a_step = input_step_of(self, index);
    product.depth = stage->input_channels;
  }
  const bool divided = self->pass->partition.strip_blocks > 1;
  fer_multiply_strips(&product, &stage->weights, 0, self->block.first_strip,
                      divided ? self->block.strips : stage->weights.per_matrix);
}

/* For the depthwise stages and the maxima. */
static void slide_rows(const walk* self, int index, int64_t y, int64_t count) {
  const fer_stage_plan* stage = &self->plan->stages[index];
  const bool pools = stage->kind == FER_STAGE_MAXIMUM;
  fer_depthwise_rows rows = {
      .down = stage->plane.down,
      .across = stage->plane.across,
      .channels = self->pass->partition.strip_blocks > 1 ? self->channels : stage->channels,
      .first_row = y,
      .rows = count,
      .input = input_row_of(self, index, 0),
      .input_step = input_step_of(self, index),
      .ring = index > 0 ? stage[-1].ring : stage->plane.down.input,
      .weights = pools ? NULL : fer_float_at(fer_strip_at(&stage->weights, 0, 0), self->channel),
      .weight_step = stage->weights.layout.width,
      .bias = optional_data(self->call, fer_stage_input(index) + 1, self->channel),
      .activation = stage->activation,
      .output = row_of(self, index, y),
      .output_step = stage->pixel_step,
  };
  rows.residual = residual_for(self, index, rows.output);
  fer_isa isa = fer_cpu_isa();
  if (isa == FER_CPU_AVX512 && rows.channels < FER_SIMD_FOR(fer_panel, isa)->lanes) {
    isa = FER_CPU_AVX2;
  }
  FER_SIMD_FOR(fer_depthwise, isa)->slide(&rows);
}

/* The rows from `y` on that lie one after another where a stage puts them. */
static int64_t adjacent_rows(const fer_stage_plan* stage, int64_t y) {
  return stage->ring - fer_ring_slot(y, stage->ring);
}

/* Computes a stage's rows before `end`, each few after the rows of its input that they read. */
static void advance(const walk* self, int index, int64_t end) {
  const fer_stage_plan* stage = &self->plan->stages[index];
  const fer_window_axis* down = &stage->plane.down;
  const bool follows = index > self->pass->first;
  const bool mixes = fer_stage_mixes_channels(stage);
  for (int64_t y = self->next_rows[index]; y < end; y = self->next_rows[index]) {
    int64_t count = fer_min(fer_min(end - y, stage->step_rows), adjacent_rows(stage, y));
    if (follows) {
      count = mixes ? fer_min(count, adjacent_rows(stage - 1, y)) : count;
      const int64_t top = (y * down->stride) - down->pad_begin;
      self->next_rows[index - 1] = fer_max(self->next_rows[index - 1], top);
      advance(self, index - 1, fer_min(top + fer_axis_span(down, count), down->input));
    }
    if (stage->plane.across.output > 0) {
      (mixes ? multiply_rows : slide_rows)(self, index, y, count);
    }
    self->next_rows[index] = y + count;
  }
}

static float* tensor_after(const job* self, int pass_index) {
  return pass_index == self->plan->pass_count - 1
             ? self->call->outputs[0].data
             : (void*)((char*)self->call->scratch + self->plan->tensor_offsets[pass_index % 2]);
}

static void run_block(void* context, int64_t index, int64_t end, int worker) {
  const job* task = context;
  const fer_chain_pass* pass = &task->plan->passes[task->pass_index];
  const fer_stage_plan* last = &task->plan->stages[pass->last];
  const fer_sector block = fer_partition_block(&pass->partition, index);
  fer_chain_cursor* cursor = fer_workspace_at(task->call, task->plan->cursors, worker);
  walk self = {
      task->call,
      task->plan,
      pass,
      task->pass_index > 0 ? tensor_after(task, task->pass_index - 1) : task->call->inputs[0].data,
      tensor_after(task, task->pass_index),
      block,
      .channel = block.first_strip * pass->strip_width,
      .worker = worker,
      .next_rows = cursor->next_rows};
  self.channels = fer_min(block.strips * pass->strip_width, last->channels - self.channel);
  const int64_t height = last->plane.down.output;
  end = block.first_row + block.rows;
  for (int64_t row = block.first_row; row < end; row = cursor->row) {
    self.image = row / height;
    const int64_t y = row - (self.image * height);
    if (y == 0 || cursor->row != row || cursor->strip != block.first_strip) {
      memset(cursor->next_rows, 0, sizeof cursor->next_rows);
      cursor->next_rows[pass->last] = y;
    }
    cursor->row = fer_min(end, row - y + height);
    cursor->strip = block.first_strip;
    advance(&self, pass->last, y + cursor->row - row);
  }
}

void fer_chain_run(const fer_call* call, fer_chain_plan* plan) {
  for (int index = 0; index < plan->stage_count; index++) {
    if (plan->stages[index].kind != FER_STAGE_MAXIMUM) {
      fer_strips_update(call, &plan->stages[index].weights);
    }
  }
  for (int index = 0; index < plan->pass_count; index++) {
    job self = {call, plan, index};
    fer_clear_marks(call, plan->cursors);
    fer_run_blocks(call, fer_partition_count(&plan->passes[index].partition), run_block, &self);
  }
}
