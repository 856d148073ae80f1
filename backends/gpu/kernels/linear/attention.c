/* Attention, without a matrix of scores. A node that asks to see its scores is expanded. */
#include "core/ops/attention/attention.h"

#include <math.h>
#include <string.h>

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/linear/arrange.h"
#include "backends/gpu/kernels/linear/tiling.h"
#include "core/base/checked.h"
#include "shaders/attend.h"
#include "shaders/attend_matrices.h"
#include "shaders/join_cache.h"

enum { BATCH, HEAD, ROW, COLUMN };
enum { OPERANDS = 3, FAR = 1 << 29 };

/* As in the shaders. */
enum {
  PLAIN_QUERIES = 8,
  PLAIN_LANES = 16,
  MATRIX_QUERIES = 32,
  MATRIX_KEYS = 64,
  MATRIX_LANES = 4,
};

typedef struct problem {
  fer_attention settings;
  fer_arrangement operands[OPERANDS]; /* Q, K and V by head; the last two with their past */
  int64_t past;
  int64_t matrix_chunks; /* 0 without cooperative matrices */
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
    out_strides[axis] = (uint32_t)(arrangement->strides[axis] / unit);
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
  const fer_arranged_form form = {self->matrix_chunks > 0 ? 8 : 4, self->matrix_chunks > 0};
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

static void describe_mask(const fer_call* call, fer_attend_job* job) {
  const fer_operand* mask = fer_call_input(call, FER_ATTENTION_MASK);
  job->mask_keys = job->keys;
  if (mask == NULL || mask->shape.rank == 0) {
    return;
  }
  int64_t stride = 1;
  for (int inner = 0; inner < mask->shape.rank; inner++) {
    const int64_t size = mask->shape.dims[mask->shape.rank - 1 - inner];
    job->mask_strides[COLUMN - inner] = size > 1 ? (uint32_t)stride : 0;
    stride *= size;
  }
  job->mask_keys = (uint32_t)mask->shape.dims[mask->shape.rank - 1];
}

static int64_t choose_matrix_chunks(const fer_call* call, int64_t depth, int64_t width) {
  const fer_gpu_limits* limits = fer_call_limits(call);
  const int64_t chunks = 2 * fer_divide_up(fer_max(depth, width), 16);
  const int64_t operands =
      ((MATRIX_QUERIES + MATRIX_KEYS) * (chunks + 1)) + (MATRIX_QUERIES * ((MATRIX_KEYS / 8) + 1L));
  const int64_t results = MATRIX_QUERIES * (fer_max(2 * chunks, MATRIX_KEYS / 4) + 1);
  const bool fits = (operands + results) * 16 <= (int64_t)limits->shared_memory &&
                    limits->subgroup_size >= MATRIX_LANES && limits->subgroup_size <= FER_GPU_GROUP;
  return fits && fer_place_takes_matrices(call->node->place) ? chunks : 0;
}

static fer_status launch_matrices(fer_call* call, const problem* self, const fer_attend_job* plain) {
  const fer_gpu_limits* limits = fer_call_limits(call);
  const int64_t blocks = fer_divide_up(plain->queries, MATRIX_QUERIES);
  fer_attend_matrices_job job = {
      .grid = fer_grid_of_groups(call, blocks * plain->batches * plain->heads, FER_GPU_GROUP),
      .q = plain->q,
      .k = plain->k,
      .v = plain->v,
      .mask = plain->mask,
      .lengths = plain->lengths,
      .y = plain->y,
      .whole_quads = plain->whole_quads,
      .matrix_rows = (uint32_t)limits->matrix_size[0],
      .matrix_columns = (uint32_t)limits->matrix_size[1],
      .matrix_depth = (uint32_t)limits->matrix_size[2],
      .chunks = (uint32_t)self->matrix_chunks,
      .subgroups = (uint32_t)(FER_GPU_GROUP / limits->subgroup_size),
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

static fer_attend_job job_of(const fer_call* call, const problem* self) {
  const int64_t* query = self->operands[FER_ATTENTION_QUERY].sizes;
  const int64_t* value = self->operands[FER_ATTENTION_VALUE].sizes;
  fer_attend_job job = {
      .mask = fer_bind_input(FER_ATTENTION_MASK),
      .lengths = fer_bind_input(FER_ATTENTION_KEY_LENGTHS),
      .y = fer_bind_output(FER_ATTENTION_OUTPUT),
      .whole_quads = value[COLUMN] % 4 == 0,
      .batches = (uint32_t)query[BATCH],
      .heads = (uint32_t)query[HEAD],
      .key_heads = (uint32_t)value[HEAD],
      .queries = (uint32_t)query[ROW],
      .keys = (uint32_t)(self->past + value[ROW]),
      .depth = (uint32_t)fer_divide_up(query[COLUMN], self->matrix_chunks > 0 ? 8 : 4),
      .width = (uint32_t)value[COLUMN],
      .past = (int32_t)self->past,
      .left_window = (int32_t)fer_min(self->settings.left_window, FAR),
      .right_window = (int32_t)fer_min(self->settings.right_window, FAR),
      .scale = fer_node_float(call->node, "scale", 1 / sqrtf((float)fer_max(query[COLUMN], 1))),
      .softcap = self->settings.softcap,
  };
  const fer_arrangement output = by_head(&call->outputs[0], self->settings.query_heads);
  set_strides(&output, 1, job.y_strides);
  describe_mask(call, &job);
  return job;
}

static fer_status reshape(fer_call* call) {
  problem self = {0};
  FER_TRY(fer_attention_read(call->node, call->inputs[0].shape.rank, &self.settings));
  for (int index = 0; index < OPERANDS; index++) {
    self.operands[index] = by_head(&call->inputs[index], index == 0 ? self.settings.query_heads
                                                                    : self.settings.key_heads);
  }
  const fer_operand* past = fer_call_input(call, FER_ATTENTION_PAST_KEY);
  const int64_t* query = self.operands[FER_ATTENTION_QUERY].sizes;
  const int64_t* value = self.operands[FER_ATTENTION_VALUE].sizes;
  self.past = past != NULL ? past->shape.dims[ROW] : 0;
  FER_TRY(fer_gpu_check_countable(call, self.past + value[ROW] + query[ROW], 8));
  self.matrix_chunks = choose_matrix_chunks(call, query[COLUMN], value[COLUMN]);
  fer_attend_job job = job_of(call, &self);
  call->operations = 2.0 * job.batches * job.heads * job.queries * job.keys *
                     (double)(query[COLUMN] + value[COLUMN]);
  FER_TRY(bind_operand(call, &self, FER_ATTENTION_QUERY, &job.q, job.q_strides));
  FER_TRY(bind_operand(call, &self, FER_ATTENTION_KEY, &job.k, job.k_strides));
  FER_TRY(bind_operand(call, &self, FER_ATTENTION_VALUE, &job.v, job.v_strides));
  if (call->outputs[0].count == 0) {
    return FER_OK;
  }
  return self.matrix_chunks > 0 ? launch_matrices(call, &self, &job) : launch_plain(call, &job);
}

static bool accepts(const fer_node* node) {
  const fer_edge* mask = fer_node_input(node, FER_ATTENTION_MASK);
  return fer_node_output(node, FER_ATTENTION_OUTPUT) != NULL &&
         fer_node_output(node, FER_ATTENTION_SCORES) == NULL &&
         fer_dtype_in(fer_edge_dtype(fer_node_input(node, FER_ATTENTION_VALUE)), FER_GPU_FLOATS) &&
         (mask == NULL || fer_dtype_in(fer_edge_dtype(mask), FER_GPU_FLOATS | FER_ONLY(FER_BOOL)));
}

const fer_kernel fer_gpu_attention_kernels[] = {
    {"Attention", "blocks", FER_GPU_FLOATS, accepts, .reshape = reshape},
    {0},
};
