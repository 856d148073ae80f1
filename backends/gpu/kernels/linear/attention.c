/* Attention and ferrule.Attention, without a matrix of scores. A node that asks to see its scores
 * is expanded. */
#include "core/ops/attention/attention.h"

#include <math.h>
#include <string.h>

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/linear/arrange.h"
#include "backends/gpu/kernels/linear/tiling.h"
#include "backends/gpu/tuning.h"
#include "core/base/checked.h"
#include "core/ops/attention/fused.h"
#include "shaders/attend.h"
#include "shaders/attend_matrices.h"
#include "shaders/join_cache.h"

enum { BATCH, HEAD, ROW, COLUMN };
enum { OPERANDS = 3, FAR = 1 << 29 };

/* As in the plain shader. */
enum { PLAIN_QUERIES = 8, PLAIN_LANES = 16 };

/* What a subgroup's registers hold, in chunks: a query, a sum, and a block of keys with its values.
 */
enum { MOST_KEY_CHUNKS = 32, MOST_VALUE_CHUNKS = 20, MOST_BLOCK_CHUNKS = 1664, QUAD_BYTES = 16 };

typedef struct block_size {
  uint32_t subgroups;
  uint32_t keys;
} block_size;

/* The best first, for matrices of 16 by 16. Smaller ones take half the keys. */
static const block_size block_sizes[] = {{4, 32}, {4, 64}, {2, 32}, {2, 64}, {8, 32}, {8, 64}};

/* Those that suit a job, and the device. */
typedef struct matrix_ways {
  const fer_attend_job* plain;
  int count;
  block_size sizes[FER_COUNT_OF(block_sizes)];
  uint32_t key_chunks;
  uint32_t value_chunks;
  int64_t spans; /* of the values' width */
} matrix_ways;

typedef struct problem {
  fer_arrangement operands[OPERANDS]; /* Q, K and V by head; the last two with their past */
  int64_t past;
  int64_t depth; /* of a query or a key */
  bool uses_matrices;
} problem;

static fer_arrangement dense(int64_t batch, int64_t heads, int64_t rows, int64_t width) {
  return (fer_arrangement){{batch, heads, rows, width},
                           {heads * rows * width, rows * width, width, 1}};
}

/* With `heads` above 0, the operand has them in its last axis. */
static fer_arrangement by_head(const fer_operand* operand, int64_t heads) {
  const fer_dim* dims = operand->shape.dims;
  if (heads == 0) {
    return dense(dims[0], dims[1], dims[2], dims[3]);
  }
  return (fer_arrangement){{dims[0], heads, dims[1], dims[2] / heads},
                           {dims[1] * dims[2], dims[2] / heads, dims[2], 1}};
}

static void set_strides(const fer_arrangement* arrangement, int64_t unit, uint32_t* out_strides) {
  for (int axis = BATCH; axis <= ROW; axis++) {
    out_strides[axis] =
        arrangement->sizes[axis] > 1 ? (uint32_t)(arrangement->strides[axis] / unit) : 0;
  }
}

/* Writes the keys or values after their past, to the output for them or else to scratch. */
static fer_status join(fer_call* call, problem* self, int index, fer_binding* out_joined) {
  fer_arrangement* operand = &self->operands[index];
  const int64_t* sizes = operand->sizes;
  const fer_arrangement joined =
      dense(sizes[BATCH], sizes[HEAD], self->past + sizes[ROW], sizes[COLUMN]);
  const int64_t count = sizes[BATCH] * joined.strides[BATCH];
  fer_join_cache_job job = {
      .grid = fer_grid_of_items(call, count),
      .past = fer_bind_input(FER_ATTENTION_PAST_KEY + index - FER_ATTENTION_KEY),
      .fresh = fer_bind_input(index),
      .y = fer_bind_output(index),
      .count = (uint32_t)count,
      .heads = (uint32_t)sizes[HEAD],
      .past_rows = (uint32_t)self->past,
      .rows = (uint32_t)joined.sizes[ROW],
      .width = (uint32_t)sizes[COLUMN],
  };
  set_strides(operand, 1, job.strides);
  const fer_operand* present = fer_call_output(call, index);
  if (present == NULL) {
    FER_TRY(fer_gpu_reserve_floats(call, count, 1, &job.y));
  }
  *operand = joined;
  *out_joined = job.y;
  out_joined->writes = false;
  out_joined->dtype = present != NULL ? present->dtype : FER_FLOAT32;
  return fer_launch_join_cache(call, &job);
}

/* Binds Q, K or V so that its rows are whole chunks. */
static fer_status bind_operand(fer_call* call, problem* self, int index, fer_binding* out_binding,
                               uint32_t* out_strides) {
  fer_arrangement* operand = &self->operands[index];
  const fer_arranged_form form = {self->uses_matrices ? 8 : 4, .needs_halves = self->uses_matrices};
  *out_binding = fer_bind_input(index);
  out_binding->dtype = call->inputs[index].dtype;
  if (index != FER_ATTENTION_QUERY && (self->past > 0 || fer_call_output(call, index) != NULL)) {
    FER_TRY(join(call, self, index, out_binding));
  }
  const int64_t* sizes = operand->sizes;
  if (sizes[COLUMN] % form.multiple != 0 ||
      (form.needs_halves && out_binding->dtype != FER_FLOAT16)) {
    FER_TRY(fer_gpu_arrange(call, *out_binding, operand, form, out_binding));
    *operand = dense(sizes[BATCH], sizes[HEAD], sizes[ROW],
                     fer_divide_up(sizes[COLUMN], form.multiple) * form.multiple);
  }
  set_strides(operand, form.multiple, out_strides);
  return FER_OK;
}

static void set_mask_strides(const fer_operand* mask, uint32_t* out_strides) {
  if (mask != NULL) {
    const fer_head_strides strides = fer_head_strides_of(&mask->shape);
    out_strides[BATCH] = (uint32_t)strides.batch;
    out_strides[HEAD] = (uint32_t)strides.head;
    out_strides[ROW] = (uint32_t)strides.token;
    out_strides[COLUMN] = (uint32_t)strides.item;
  }
}

static uint32_t operand_quads(const fer_gpu_limits* limits, const matrix_ways* ways,
                              block_size size) {
  const int64_t queries = (int64_t)limits->matrix_size[0] * size.subgroups;
  return (uint32_t)fer_max(queries * (ways->key_chunks + 1),
                           (int64_t)size.keys * (ways->key_chunks + ways->value_chunks + 2));
}

static bool fits(const fer_gpu_limits* limits, const matrix_ways* ways, block_size size) {
  const uint64_t query_quads = (size.keys / 4) + 1;
  const uint64_t row_lanes = limits->subgroup_size / limits->matrix_size[0];
  const uint64_t quads =
      operand_quads(limits, ways, size) + (size.subgroups * limits->matrix_size[0] * query_quads);
  return quads * QUAD_BYTES <= limits->shared_memory && row_lanes > 0 &&
         limits->matrix_size[1] >= 4 * row_lanes &&
         size.subgroups * limits->subgroup_size <= limits->group_size &&
         size.keys * (ways->key_chunks + ways->value_chunks) <= MOST_BLOCK_CHUNKS;
}

static uint32_t even_chunks(int64_t elements) {
  return (uint32_t)(2 * fer_divide_up(elements, 16));
}

static void list_matrix_ways(const fer_call* call, int64_t depth, matrix_ways* ways) {
  const fer_gpu_limits* limits = fer_call_limits(call);
  const int64_t width = ways->plain->width;
  if (!fer_place_takes_matrices(call->node->place) || depth == 0 || width == 0 ||
      depth > 8L * MOST_KEY_CHUNKS) {
    return;
  }
  ways->key_chunks = even_chunks(depth);
  ways->value_chunks =
      even_chunks(fer_divide_up(width, fer_divide_up(width, 8L * MOST_VALUE_CHUNKS)));
  ways->spans = fer_divide_up(width, 8L * ways->value_chunks);
  for (size_t index = 0; index < FER_COUNT_OF(block_sizes); index++) {
    block_size size = block_sizes[index];
    size.keys = limits->matrix_size[1] < 16 ? size.keys / 2 : size.keys;
    if (fits(limits, ways, size)) {
      ways->sizes[ways->count++] = size;
    }
  }
}

static fer_status launch_matrices(fer_call* call, int way, const void* context) {
  const matrix_ways* ways = context;
  const fer_attend_job* plain = ways->plain;
  const block_size size = ways->sizes[way];
  const fer_gpu_limits* limits = fer_call_limits(call);
  const int64_t blocks =
      fer_divide_up(plain->queries, (int64_t)limits->matrix_size[0] * size.subgroups);
  fer_attend_matrices_job job = {
      .grid = fer_grid_of_groups(call, ways->spans * blocks * plain->batches * plain->heads,
                                 (uint32_t)limits->subgroup_size * size.subgroups),
      .q = plain->q,
      .k = plain->k,
      .v = plain->v,
      .mask = plain->mask,
      .condition = plain->condition,
      .lengths = plain->lengths,
      .y = plain->y,
      .whole_quads = plain->whole_quads,
      .capped = plain->capped,
      .inverted = plain->inverted,
      .guarded = plain->guarded,
      .matrix_rows = (uint32_t)limits->matrix_size[0],
      .matrix_columns = (uint32_t)limits->matrix_size[1],
      .matrix_depth = (uint32_t)limits->matrix_size[2],
      .subgroups = size.subgroups,
      .block_keys = size.keys,
      .key_chunks = ways->key_chunks,
      .value_chunks = ways->value_chunks,
      .shared_quads = operand_quads(limits, ways, size),
  };
  /* Both shaders take their parameters from one include file, and those end a job. */
  memcpy((char*)&job + offsetof(fer_attend_matrices_job, batches),
         (const char*)plain + offsetof(fer_attend_job, batches),
         FER_GPU_MAX_PARAMETERS * sizeof(uint32_t));
  call->label = "cooperative-matrices";
  return fer_launch_attend_matrices(call, &job);
}

static fer_status launch_plain(fer_call* call, fer_attend_job* job) {
  const int64_t quads = fer_divide_up(job->width, 4);
  job->quads_each = quads <= PLAIN_LANES ? 1 : 2;
  const int64_t blocks = fer_divide_up(job->queries, PLAIN_QUERIES) *
                         fer_divide_up(quads, (int64_t)PLAIN_LANES * job->quads_each);
  job->grid = fer_grid_of_groups(call, blocks * job->batches * job->heads, FER_GPU_GROUP);
  return fer_launch_attend(call, job);
}

/* Completes a job that has its sizes, masks and settings. */
static fer_status launch(fer_call* call, problem* self, fer_attend_job* job) {
  matrix_ways ways = {job, .count = 0};
  list_matrix_ways(call, self->depth, &ways);
  self->uses_matrices = ways.count > 0;
  job->y = fer_bind_output(0);
  job->whole_quads = job->width % 4 == 0;
  job->depth = (uint32_t)fer_divide_up(self->depth, self->uses_matrices ? 8 : 4);
  FER_TRY(fer_gpu_check_countable(call, (int64_t)job->keys + job->queries, 8));
  call->operations = 2.0 * job->batches * job->heads * job->queries * job->keys *
                     (double)(self->depth + job->width);
  FER_TRY(bind_operand(call, self, FER_ATTENTION_QUERY, &job->q, job->q_strides));
  FER_TRY(bind_operand(call, self, FER_ATTENTION_KEY, &job->k, job->k_strides));
  FER_TRY(bind_operand(call, self, FER_ATTENTION_VALUE, &job->v, job->v_strides));
  if (call->outputs[0].count == 0) {
    return FER_OK;
  }
  if (!self->uses_matrices) {
    return launch_plain(call, job);
  }
  const bool tunes = fer_gpu_may_tune(call) && job->lengths.kind == FER_BIND_NOTHING;
  return fer_gpu_offer_ways(call, tunes ? ways.count : 1, launch_matrices, &ways);
}

/* ---- Attention ---- */

/* How far a query sees, if its window is moved by `shift`. */
static int32_t reach_of(int64_t window, int64_t shift) {
  return window < 0 || window > FAR ? FAR : (int32_t)(window + shift);
}

/* A mask hides the keys past its end. */
static int64_t keys_within(const fer_operand* mask, int64_t keys) {
  const bool has_end = mask != NULL && mask->shape.rank > 0;
  return has_end ? fer_min(keys, mask->shape.dims[mask->shape.rank - 1]) : keys;
}

static fer_arrangement tokens_first(const fer_operand* operand) {
  const fer_dim* dims = operand->shape.dims;
  return (fer_arrangement){{dims[1], dims[2], dims[0], dims[3]},
                           {dims[2] * dims[3], dims[3], dims[1] * dims[2] * dims[3], 1}};
}

static fer_status reshape_standard(fer_call* call) {
  fer_attention settings;
  FER_TRY(fer_attention_read(call->node, call->inputs[0].shape.rank, &settings));
  const fer_operand* past = fer_call_input(call, FER_ATTENTION_PAST_KEY);
  const fer_operand* mask = fer_call_input(call, FER_ATTENTION_MASK);
  problem self = {.past = past != NULL ? past->shape.dims[ROW] : 0};
  for (int index = 0; index < OPERANDS; index++) {
    const bool is_query = index == FER_ATTENTION_QUERY;
    self.operands[index] =
        settings.tokens_first && !is_query
            ? tokens_first(&call->inputs[index])
            : by_head(&call->inputs[index], is_query ? settings.query_heads : settings.key_heads);
  }
  const int64_t* query = self.operands[FER_ATTENTION_QUERY].sizes;
  const int64_t* value = self.operands[FER_ATTENTION_VALUE].sizes;
  self.depth = query[COLUMN];
  fer_attend_job job = {
      .mask = fer_bind_input(FER_ATTENTION_MASK),
      .capped = settings.softcap > 0,
      .guarded = true,
      .batches = (uint32_t)query[BATCH],
      .heads = (uint32_t)query[HEAD],
      .key_heads = (uint32_t)value[HEAD],
      .queries = (uint32_t)query[ROW],
      .keys = (uint32_t)keys_within(mask, self.past + value[ROW]),
      .width = (uint32_t)value[COLUMN],
      .before = reach_of(settings.left_window, -self.past),
      .after = reach_of(settings.right_window, self.past),
      .scale = fer_node_float(call->node, "scale", 1 / sqrtf((float)fer_max(self.depth, 1))),
      .softcap = settings.softcap,
  };
  const fer_arrangement output = by_head(&call->outputs[0], settings.query_heads);
  set_strides(&output, 1, job.y_strides);
  set_mask_strides(mask, job.mask_strides);
  if (fer_call_input(call, FER_ATTENTION_KEY_LENGTHS) != NULL) {
    job.lengths = fer_bind_input(FER_ATTENTION_KEY_LENGTHS);
  }
  return launch(call, &self, &job);
}

static bool accepts_standard(const fer_node* node) {
  const fer_edge* mask = fer_node_input(node, FER_ATTENTION_MASK);
  return fer_node_output(node, FER_ATTENTION_OUTPUT) != NULL &&
         fer_node_output(node, FER_ATTENTION_SCORES) == NULL &&
         fer_dtype_in(fer_edge_dtype(fer_node_input(node, FER_ATTENTION_VALUE)), FER_GPU_FLOATS) &&
         (mask == NULL || fer_dtype_in(fer_edge_dtype(mask), FER_GPU_FLOATS | FER_ONLY(FER_BOOL)));
}

/* ---- ferrule.Attention ---- */

/* An axis that is broadcast has one element. */
static fer_arrangement with_strides(const fer_attention_geometry* whole, fer_head_strides strides,
                                    int64_t heads, int64_t rows, int64_t width) {
  fer_arrangement self = {{whole->batch, heads, rows, width},
                          {strides.batch, strides.head, strides.token, 1}};
  for (int axis = BATCH; axis <= ROW; axis++) {
    self.sizes[axis] = self.strides[axis] != 0 ? self.sizes[axis] : fer_min(self.sizes[axis], 1);
  }
  return self;
}

static fer_status reshape_fused(fer_call* call) {
  const fer_shape* shapes[FER_FUSED_ATTENTION_CONDITION + 1];
  for (int index = 0; index <= FER_FUSED_ATTENTION_CONDITION; index++) {
    shapes[index] = fer_call_input(call, index) != NULL ? &call->inputs[index].shape : NULL;
  }
  const fer_attention_geometry whole = fer_fused_attention_geometry(call->node, shapes);
  const int64_t key_heads = whole.heads / whole.group;
  problem self = {{with_strides(&whole, whole.query, whole.heads, whole.queries, whole.size),
                   with_strides(&whole, whole.key, key_heads, whole.keys, whole.size),
                   with_strides(&whole, whole.value, key_heads, whole.keys, whole.value_size)},
                  .depth = whole.size};
  fer_attend_job job = {
      .mask = fer_bind_input(FER_FUSED_ATTENTION_BIAS),
      .condition = fer_bind_input(FER_FUSED_ATTENTION_CONDITION),
      .inverted = fer_node_integer(call->node, "inverted", 0) != 0,
      .guarded = fer_node_integer(call->node, "guarded", 0) != 0 || whole.keys == 0,
      .batches = (uint32_t)whole.batch,
      .heads = (uint32_t)whole.heads,
      .key_heads = (uint32_t)key_heads,
      .queries = (uint32_t)whole.queries,
      .keys = (uint32_t)whole.keys,
      .width = (uint32_t)whole.value_size,
      .y_strides = {(uint32_t)whole.output.batch, (uint32_t)whole.output.head,
                    (uint32_t)whole.output.token},
      .before = FAR,
      .after = FAR,
      .scale = fer_node_float(call->node, "scale", 1),
      .fill = fer_node_float(call->node, "fill", 0),
  };
  set_mask_strides(fer_call_input(call, FER_FUSED_ATTENTION_BIAS), job.mask_strides);
  set_mask_strides(fer_call_input(call, FER_FUSED_ATTENTION_CONDITION), job.condition_strides);
  return launch(call, &self, &job);
}

const fer_kernel fer_gpu_attention_kernels[] = {
    {"Attention", "blocks", FER_GPU_FLOATS, accepts_standard, .reshape = reshape_standard},
    {"ferrule.Attention", "blocks", FER_GPU_FLOATS, .reshape = reshape_fused},
    {0},
};
