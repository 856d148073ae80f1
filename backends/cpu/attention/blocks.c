#include "backends/cpu/attention/blocks.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/dense/product.h"
#include "backends/cpu/simd/attention.h"
#include "backends/cpu/transpose.h"
#include "core/base/checked.h"

enum {
  BLOCK_KEYS = 256,
  BLOCK_QUERIES = 384, /* they share one packed copy of the keys and values */
  TILE_QUERIES = 24,   /* their scores stay in the first-level cache */
  FEW_QUERIES = 3,     /* up to here, packing costs more than it saves */
  WIDEST_VECTOR = 16,
  SMALLEST_SHARED_READ = 16384, /* floats of keys and values */
};

/* One head's block of queries, on one thread. */
typedef struct task {
  const fer_attention_job* job;
  const fer_panel_routines* panel;
  const fer_attention_routines* steps;
  int64_t batch;
  int64_t head;
  int64_t first_query;
  int64_t queries;
  int64_t position;  /* of query 0 among the keys */
  int64_t first_key; /* these describe the current block of keys */
  int64_t keys;
  bool is_first_block;
  const float* key;
  const float* value;
  int64_t value_step;
  float* packed_keys; /* strips of [size][panel width] */
  float* packed_values;
  float* scores;
  fer_running_softmax* states;
} task;

static int64_t padded(int64_t count) { return fer_divide_up(count, WIDEST_VECTOR) * WIDEST_VECTOR; }

static int64_t block_room(const fer_attention_geometry* geometry) {
  /* A decoder's scratch stays the same as its cache grows. */
  const int64_t keys =
      geometry->queries <= FEW_QUERIES ? BLOCK_KEYS : fer_min(geometry->keys, BLOCK_KEYS);
  return fer_divide_up(keys, FER_MAX_PANEL_WIDTH) * FER_MAX_PANEL_WIDTH;
}

static int64_t offset_of(const fer_head_strides* strides, const task* self, int64_t head,
                         int64_t token) {
  return (self->batch * strides->batch) + (head * strides->head) + (token * strides->token);
}

static float* output_row(const task* self, int64_t query) {
  return self->job->output + offset_of(&self->job->geometry.output, self, self->head, query);
}

static void pack_keys(const task* self) {
  const fer_attention_geometry* geometry = &self->job->geometry;
  const int64_t width = self->panel->width;
  const int64_t bytes = sizeof(float);
  for (int64_t first = 0; first < self->keys; first += width) {
    float* strip = self->packed_keys + (first * geometry->size);
    const int64_t count = fer_min(self->keys - first, width);
    if (count % self->panel->lanes != 0) {
      memset(strip, 0, (size_t)(width * geometry->size * bytes));
    }
    fer_cpu_transpose_tile((char*)strip, width * bytes,
                           (const char*)(self->key + (first * geometry->key.token)),
                           geometry->key.token * bytes, count, geometry->size, bytes);
  }
}

static void load_block(task* self) {
  const fer_attention_job* job = self->job;
  const fer_attention_geometry* geometry = &job->geometry;
  const int64_t head = self->head / geometry->group;
  self->key = job->key + offset_of(&geometry->key, self, head, self->first_key);
  self->value = job->value + offset_of(&geometry->value, self, head, self->first_key);
  self->value_step = geometry->value.token;
  if (self->queries > FEW_QUERIES) {
    pack_keys(self);
  }
  if (self->queries > FEW_QUERIES || geometry->value_size % self->panel->lanes != 0) {
    self->value_step = padded(geometry->value_size);
    self->steps->copy_rows(self->packed_values, self->value_step, self->value,
                           geometry->value.token, self->keys, geometry->value_size);
    self->value = self->packed_values;
  }
}

/* The range of the current block's keys that a query may see by its position. */
static int64_t first_visible(const task* self, int64_t query) {
  const int64_t window = self->job->left_window;
  const int64_t first = self->position + query - window - self->first_key;
  return window < 0 ? 0 : fer_clamp(first, 0, self->keys);
}

static int64_t visible_end(const task* self, int64_t query) {
  const int64_t window = self->job->right_window;
  const int64_t end = self->position + query + window + 1 - self->first_key;
  return window < 0 ? self->keys : fer_clamp(end, 0, self->keys);
}

static const float* bias_row(const task* self, int64_t query) {
  const fer_head_strides* strides = &self->job->geometry.bias;
  return self->job->bias + offset_of(strides, self, self->head, query) +
         (self->first_key * strides->item);
}

/* Whether the microkernel can add the bias as it stores the scores. */
static bool product_adds_bias(const task* self) {
  const fer_attention_job* job = self->job;
  return job->bias != NULL && job->geometry.bias.item == 1 && job->condition == NULL &&
         job->softcap == 0 && self->queries > FEW_QUERIES;
}

static void multiply_scores(const task* self, const fer_score_block* block, int64_t query) {
  const fer_attention_job* job = self->job;
  const fer_attention_geometry* geometry = &job->geometry;
  const float* rows = job->query + offset_of(&geometry->query, self, self->head, query);
  if (self->queries <= FEW_QUERIES) {
    for (int64_t row = 0; row < block->rows; row++) {
      self->steps->dots(block->scores + (row * block->score_step),
                        rows + (row * geometry->query.token), self->key, geometry->key.token,
                        block->keys, geometry->size, job->scale);
    }
    return;
  }
  const int64_t width = self->panel->width;
  fer_panel_product product = {.rows = block->rows,
                               .depth = geometry->size,
                               .a = rows,
                               .a_step = geometry->query.token,
                               .b_step = width,
                               .alpha = job->scale,
                               .start_step = geometry->bias.token,
                               .c_step = block->score_step};
  for (int64_t first = 0; first < block->keys; first += width) {
    product.columns = fer_min(block->keys - first, width);
    product.b = self->packed_keys + (first * geometry->size);
    product.start = product_adds_bias(self) ? bias_row(self, query) + first : NULL;
    product.c = block->scores + first;
    self->panel->multiply(&product);
  }
}

static void mask_row(const task* self, float* scores, int64_t keys, int64_t query) {
  const fer_attention_job* job = self->job;
  for (int64_t key = 0; job->softcap > 0 && key < keys; key++) {
    scores[key] = tanhf(scores[key] / job->softcap) * job->softcap;
  }
  if (job->condition != NULL) {
    const fer_head_strides* strides = &job->geometry.condition;
    const uint8_t* flags = job->condition + offset_of(strides, self, self->head, query) +
                           (self->first_key * strides->item);
    for (int64_t key = 0; key < keys; key++) {
      scores[key] = (flags[key * strides->item] != 0) != job->inverted ? scores[key] : job->fill;
    }
  }
  if (job->bias != NULL && !product_adds_bias(self)) {
    const float* bias = bias_row(self, query);
    for (int64_t key = 0; key < keys; key++) {
      scores[key] += bias[key * job->geometry.bias.item];
    }
  }
  for (int64_t key = fer_min(first_visible(self, query), keys); key-- > 0;) {
    scores[key] = -INFINITY;
  }
  for (int64_t key = visible_end(self, query); key < keys; key++) {
    scores[key] = -INFINITY;
  }
}

static void attend_tile(const task* self, int64_t query, int64_t rows) {
  const fer_attention_geometry* geometry = &self->job->geometry;
  float* output = output_row(self, query);
  const fer_score_block block = {.scores = self->scores,
                                 .score_step = padded(self->keys),
                                 .rows = rows,
                                 .keys = visible_end(self, query + rows - 1),
                                 .states = self->states + (query - self->first_query),
                                 .sums = self->is_first_block ? NULL : output,
                                 .sum_step = geometry->output.token,
                                 .value_size = geometry->value_size};
  multiply_scores(self, &block, query);
  for (int64_t row = 0; row < rows; row++) {
    mask_row(self, block.scores + (row * block.score_step), block.keys, query + row);
  }
  self->steps->weigh(&block);
  self->panel->multiply(&(fer_panel_product){.rows = rows,
                                             .columns = geometry->value_size,
                                             .depth = block.keys,
                                             .a = block.scores,
                                             .a_step = block.score_step,
                                             .b = self->value,
                                             .b_step = self->value_step,
                                             .alpha = 1,
                                             .start = block.sums,
                                             .start_step = block.sum_step,
                                             .c = output,
                                             .c_step = block.sum_step});
}

static void normalise(const task* self) {
  const fer_attention_job* job = self->job;
  for (int64_t row = 0; row < self->queries; row++) {
    float* output = output_row(self, self->first_query + row);
    const float sum = self->is_first_block ? 0 : self->states[row].sum;
    const bool is_zero = self->is_first_block ||
                         (sum == 0 && job->blind_rows != FER_BLIND_ROWS_NAN) ||
                         (isnan(sum) && job->blind_rows == FER_BLIND_ROWS_ZERO);
    if (is_zero) {
      memset(output, 0, (size_t)job->geometry.value_size * sizeof *output);
    } else {
      self->steps->multiply_row(output, job->geometry.value_size, 1 / sum);
    }
  }
}

static task task_of(const fer_attention_job* job, int64_t index, int worker) {
  const fer_attention_geometry* geometry = &job->geometry;
  /* The last queries see the most keys under a causal mask, so they start first. */
  const int64_t block = job->query_blocks - 1 - (index % job->query_blocks);
  task self = {.job = job,
               .panel = FER_SIMD_SELECT(fer_panel),
               .steps = FER_SIMD_SELECT(fer_attention_steps),
               .batch = index / job->query_blocks / geometry->heads,
               .head = index / job->query_blocks % geometry->heads,
               .first_query = fer_share_start(geometry->queries, job->query_blocks, block),
               .position = job->first_position,
               .keys = geometry->keys,
               .is_first_block = true,
               .packed_keys = job->scratch + (worker * job->worker_floats)};
  self.queries =
      fer_share_start(geometry->queries, job->query_blocks, block + 1) - self.first_query;
  const int64_t room = block_room(geometry);
  self.packed_values = self.packed_keys + (room * geometry->size);
  self.scores = self.packed_values + (room * padded(geometry->value_size));
  self.states = (fer_running_softmax*)(self.scores + (room * TILE_QUERIES));
  if (job->key_lengths != NULL) {
    const int64_t length = fer_clamp(job->key_lengths[self.batch], 0, 4 * FER_MAX_ELEMENTS);
    self.keys = fer_min(self.keys, length);
    self.position = length - geometry->queries;
  }
  return self;
}

static void attend(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  task self = task_of(context, index, worker);
  const int64_t query_end = self.first_query + self.queries;
  const int64_t first_key = first_visible(&self, self.first_query);
  const int64_t key_end = visible_end(&self, query_end - 1);
  for (self.first_key = first_key; self.first_key < key_end; self.first_key += BLOCK_KEYS) {
    self.keys = fer_min(key_end - self.first_key, BLOCK_KEYS);
    load_block(&self);
    for (int64_t query = self.first_query; query < query_end; query += TILE_QUERIES) {
      attend_tile(&self, query, fer_min(query_end - query, TILE_QUERIES));
    }
    self.is_first_block = false;
  }
  normalise(&self);
}

fer_status fer_attention_plan(fer_call* call, fer_attention_job* job) {
  const fer_attention_geometry* geometry = &job->geometry;
  const int64_t heads = fer_max(geometry->batch * geometry->heads, 1);
  call->operations = 2.0 * (double)heads * (double)geometry->queries * (double)geometry->keys *
                     (double)(geometry->size + geometry->value_size);
  /* Few queries take as long as reading the keys and values does. */
  const bool reads_much =
      call->operations >= 2.0 * SMALLEST_SHARED_READ * (double)geometry->queries;
  job->is_shared = reads_much || fer_useful_threads(call) > 1;
  const int threads = job->is_shared ? fer_threads_count(call->threads) : 1;
  job->query_blocks = fer_divide_up(geometry->queries, BLOCK_QUERIES);
  while (heads * job->query_blocks % threads != 0 && heads * job->query_blocks < 8L * threads &&
         geometry->queries >= (job->query_blocks + 1) * TILE_QUERIES) {
    job->query_blocks++;
  }
  job->worker_floats =
      (block_room(geometry) * (geometry->size + padded(geometry->value_size) + TILE_QUERIES)) +
      (2L * BLOCK_QUERIES);
  /* Room for all threads, so that none is added when a growing cache comes to be shared. */
  const size_t workers = (size_t)fer_threads_count(call->threads);
  return fer_call_reserve_scratch(call, job->worker_floats, workers * sizeof(float),
                                  &job->scratch_offset);
}

void fer_attention_run(const fer_call* call, fer_attention_job* job) {
  job->scratch = (float*)((char*)call->scratch + job->scratch_offset);
  const int64_t tasks = job->geometry.batch * job->geometry.heads * job->query_blocks;
  fer_threads_each(job->is_shared ? call->threads : NULL, job->geometry.value_size > 0 ? tasks : 0,
                   attend, job);
}
