#include "backends/cpu/recurrent/projection.h"

#include "backends/cpu/dense/product.h"
#include "backends/cpu/quantised/dynamic.h"
#include "core/base/checked.h"

static fer_status prepare_integers(fer_call* call, int input, fer_projection* self) {
  self->scale_input =
      input == FER_RECURRENT_WEIGHTS ? FER_RECURRENT_WEIGHT_SCALE : FER_RECURRENT_RECURRENCE_SCALE;
  const int64_t columns = self->gate_count * self->hidden;
  const fer_strip_layout layout = {.matrices = self->directions,
                                   .depth = self->depth,
                                   .columns = columns,
                                   .matrix_stride = self->depth * columns,
                                   .depth_stride = columns,
                                   .column_stride = 1};
  self->integers = (fer_integer_gemm){.products = 1, .rows = self->rows};
  FER_TRY(fer_integer_gemm_prepare(call, input, layout, &self->integers));
  self->bytes_size = fer_round_up((size_t)(self->rows * self->depth), FER_ALIGNMENT);
  self->direction_bytes =
      self->bytes_size + (fer_threads_count(call->threads) * self->integers.worker_bytes);
  return fer_call_reserve_scratch(call, self->directions, self->direction_bytes,
                                  &self->scratch_offset);
}

fer_status fer_projection_prepare(fer_call* call, const fer_recurrent* settings, int input,
                                  const fer_recurrent_sizes* sizes,
                                  fer_projection* out_projection) {
  const bool of_input = input == FER_RECURRENT_WEIGHTS;
  *out_projection = (fer_projection){.rows = sizes->batch * (of_input ? sizes->steps : 1),
                                     .depth = of_input ? sizes->input : sizes->hidden,
                                     .hidden = sizes->hidden,
                                     .gate_count = settings->gate_count,
                                     .directions = settings->directions};
  if (settings->quantised) {
    return prepare_integers(call, input, out_projection);
  }
  /* Even a lone row keeps the pipelines busy on strips of four vectors. */
  const fer_strip_layout layout = {.matrices = settings->directions * settings->gate_count,
                                   .depth = out_projection->depth,
                                   .columns = sizes->hidden,
                                   .matrix_stride = sizes->hidden * out_projection->depth,
                                   .depth_stride = 1,
                                   .column_stride = out_projection->depth,
                                   .width = 4L * FER_SIMD_SELECT(fer_panel)->lanes};
  return fer_pack_weights(call, input, layout, &out_projection->floats);
}

void fer_projection_update(const fer_call* call, fer_projection* projection) {
  fer_strips_update(
      call, projection->scale_input != 0 ? &projection->integers.weights : &projection->floats);
}

typedef struct job {
  const fer_projection* projection;
  const fer_projecting* request;
} job;

enum { BLOCK_ROWS = 96 };

static void project_strips(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_projection* self = ((const job*)context)->projection;
  const fer_projecting* request = ((const job*)context)->request;
  const int64_t width = self->floats.layout.width;
  const int64_t strips = self->floats.per_matrix;
  for (int64_t item = begin; item < end; item++) {
    const int64_t strip = item % strips;
    const int64_t gate = item / strips % request->gate_count;
    const int64_t row = item / strips / request->gate_count * BLOCK_ROWS;
    const int64_t column = (gate * self->hidden) + (strip * width);
    const fer_gate_rows start = request->start;
    const int64_t matrix = (request->direction * self->gate_count) + request->first_gate + gate;
    const fer_panel_product product = {
        .rows = fer_min(BLOCK_ROWS, self->rows - row),
        .depth = self->depth,
        .columns = fer_min(width, self->hidden - (strip * width)),
        .a = request->input + (row * self->depth),
        .a_step = self->depth,
        .b = fer_strip_at(&self->floats, matrix, strip),
        .b_step = width,
        .alpha = 1,
        .start = start.data != NULL ? start.data + (row * start.stride) + column : NULL,
        .start_step = start.stride,
        .c = request->output.data + (row * request->output.stride) + column,
        .c_step = request->output.stride,
    };
    FER_SIMD_SELECT(fer_panel)->multiply(&product);
  }
}

static void locate_direction(const void* context, int64_t product, int64_t* out_first_row,
                             int64_t* out_matrix) {
  *out_first_row = product;
  *out_matrix = ((const job*)context)->request->direction;
}

static fer_repeating of_direction(const fer_operand* parameter, int direction) {
  const int64_t count = parameter->count / parameter->shape.dims[0];
  const size_t offset = direction * count * fer_dtype_size(parameter->dtype);
  return (fer_repeating){(const char*)parameter->data + offset, count};
}

static void project_integers(const fer_call* call, const fer_projection* self,
                             const fer_projecting* request) {
  const int direction = request->direction;
  uint8_t* bytes =
      (uint8_t*)call->scratch + self->scratch_offset + (direction * self->direction_bytes);
  const fer_dynamic_scaling scaling =
      fer_quantise_dynamically(call->threads, bytes, request->input, self->rows * self->depth);
  const int64_t columns = self->gate_count * self->hidden;
  const fer_gate_rows start = request->start;
  const bool is_bias = start.stride == 0 || self->rows == 1;
  const fer_integer_operands operands = {
      .data_dtype = FER_UINT8,
      .data_zero = {&scaling.zero, 1},
      .data_scale = {&scaling.scale, 1},
      .weight_zero = of_direction(&call->inputs[self->scale_input + 1], direction),
      .weight_scale = of_direction(&call->inputs[self->scale_input], direction),
      .float_bias = {start.data, start.data != NULL && is_bias ? columns : 0},
      .output_dtype = FER_FLOAT32,
      .output_scale = 1,
      .output = request->output.data,
  };
  const job context = {self, request};
  const fer_integer_source source = {&context, locate_direction, .matrix = bytes};
  fer_integer_gemm_run(&self->integers, &source, &operands, call->threads,
                       bytes + self->bytes_size);
  for (int64_t row = 0; row < self->rows && !is_bias; row++) {
    for (int64_t column = 0; column < columns; column++) {
      request->output.data[(row * columns) + column] += start.data[(row * start.stride) + column];
    }
  }
}

void fer_project(const fer_call* call, const fer_projection* projection,
                 const fer_projecting* request) {
  if (projection->scale_input != 0) {
    project_integers(call, projection, request);
    return;
  }
  const fer_strips* strips = &projection->floats;
  const int64_t items =
      fer_divide_up(projection->rows, BLOCK_ROWS) * request->gate_count * strips->per_matrix;
  const int64_t cost =
      fer_min(projection->rows, BLOCK_ROWS) * projection->depth * strips->layout.width;
  fer_threads_split(call->threads, items, cost, project_strips, &(job){projection, request});
}
