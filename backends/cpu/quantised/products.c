/* Integer MatMul and Conv, as sources of rows for the integer GEMM. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/quantised/gemm.h"
#include "backends/cpu/transpose.h"
#include "core/base/checked.h"
#include "core/ops/convolution.h"
#include "core/ops/matmul.h"
#include "core/ops/quantised/integer.h"

typedef struct prepared_gemm {
  fer_integer_gemm gemm;
  fer_activation activation;
  size_t workspaces;
} prepared_gemm;

static fer_status prepare_gemm(fer_call* call, const fer_strip_layout* layout,
                               prepared_gemm* self) {
  FER_TRY(fer_node_fused_activation(call->node, &self->activation));
  FER_TRY(fer_integer_gemm_prepare(call, FER_INTEGER_WEIGHTS, *layout, &self->gemm));
  const char* label = self->gemm.by_dots ? "builtin:int8-dot" : "builtin:int8";
  call->label = self->gemm.depthwise ? "builtin:int8-depthwise" : label;
  return fer_call_reserve_scratch(call, fer_threads_count(call->threads), self->gemm.worker_bytes,
                                  &self->workspaces);
}

static fer_status run_gemm(fer_call* call, prepared_gemm* self, const fer_integer_source* source) {
  fer_strips_update(call, &self->gemm.weights);
  const fer_integer_operands operands = fer_integer_operands_of(call, self->activation);
  fer_integer_gemm_run(&self->gemm, source, &operands, call->threads,
                       (char*)call->scratch + self->workspaces);
  return FER_OK;
}

typedef struct prepared_matmul {
  prepared_gemm base;
  fer_product product;
  const uint8_t* data;
} prepared_matmul;

static fer_status reshape_matmul(fer_call* call) {
  prepared_matmul* self = call->prepared;
  const fer_product* product = &self->product;
  FER_TRY(fer_product_of(call->node, NULL, &call->inputs[0].shape, &call->inputs[1].shape,
                         &self->product));
  const fer_strip_layout layout = {.matrices = fer_shape_count(&product->b_batch),
                                   .depth = product->depth,
                                   .columns = product->columns,
                                   .matrix_stride = product->depth * product->columns,
                                   .depth_stride = product->columns,
                                   .column_stride = 1};
  const int64_t batch = fer_shape_count(&product->batch);
  self->base.gemm.products = layout.matrices == 1 ? 1 : batch;
  self->base.gemm.rows = product->rows * (layout.matrices == 1 ? batch : 1);
  call->operations = fer_product_operations(product);
  return prepare_gemm(call, &layout, &self->base);
}

/* The index in `part` that the row-major `index` in `whole` is broadcast from. */
static int64_t broadcast_index(const fer_shape* whole, const fer_shape* part, int64_t index) {
  int64_t result = 0;
  int64_t stride = 1;
  for (int axis = whole->rank - 1; axis >= 0; axis--) {
    result += index % whole->dims[axis] % part->dims[axis] * stride;
    index /= whole->dims[axis];
    stride *= part->dims[axis];
  }
  return result;
}

static void locate_matrices(const void* context, int64_t index, int64_t* out_first_row,
                            int64_t* out_matrix) {
  const fer_product* product = &((const prepared_matmul*)context)->product;
  *out_first_row = broadcast_index(&product->batch, &product->a_batch, index) * product->rows;
  *out_matrix = broadcast_index(&product->batch, &product->b_batch, index);
}

static const uint8_t* matrix_row(const void* context, int64_t index, uint8_t* buffer) {
  (void)buffer;
  const prepared_matmul* self = context;
  return self->data + (index * self->product.depth);
}

static fer_status run_matmul(fer_call* call) {
  prepared_matmul* self = call->prepared;
  self->data = call->inputs[FER_INTEGER_DATA].data;
  return run_gemm(call, &self->base, &(fer_integer_source){self, locate_matrices, matrix_row});
}

/* A convolution has a product for each image and group, and a row for each output position. */
typedef struct prepared_conv {
  prepared_gemm base;
  fer_convolution convolution;
  int64_t groups;   /* 1 if depthwise */
  int64_t channels; /* in a group */
  int64_t pixels;   /* in an input image */
  size_t images_offset;

  const uint8_t* planes;
  uint8_t* images; /* the input with its channels last */
  uint8_t padding;
} prepared_conv;

static fer_status reshape_conv(fer_call* call) {
  prepared_conv* self = call->prepared;
  const fer_convolution* convolution = &self->convolution;
  FER_TRY(fer_convolution_of(call->node, NULL, &call->inputs[0].shape, &call->inputs[1].shape,
                             &self->convolution));
  fer_integer_gemm* gemm = &self->base.gemm;
  gemm->depthwise = convolution->groups > 1 && convolution->groups == convolution->input_channels &&
                    convolution->groups == convolution->output_channels;
  self->groups = gemm->depthwise ? 1 : convolution->groups;
  self->channels = convolution->input_channels / self->groups;
  self->pixels = fer_window_input_count(&convolution->window);
  gemm->products = convolution->batch * self->groups;
  gemm->rows = fer_window_output_count(&convolution->window);
  gemm->taps = fer_window_tap_count(&convolution->window);
  gemm->transposed = true;
  const int64_t depth = call->inputs[1].count / convolution->output_channels;
  const int64_t columns = convolution->output_channels / self->groups;
  const fer_strip_layout layout = {.matrices = self->groups,
                                   .depth = depth,
                                   .columns = columns,
                                   .matrix_stride = columns * depth,
                                   .depth_stride = 1,
                                   .column_stride = depth};
  call->operations = fer_convolution_operations(convolution);
  FER_TRY(fer_call_reserve_scratch(call, call->inputs[0].count, 1, &self->images_offset));
  return prepare_gemm(call, &layout, &self->base);
}

enum { PIXEL_RUN = 64 };

static void move_channels_last(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const prepared_conv* self = context;
  const int64_t channels = self->convolution.input_channels;
  const int64_t pixels = self->pixels;
  const int64_t runs = fer_divide_up(pixels, PIXEL_RUN);
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / runs * pixels * channels;
    const int64_t first = item % runs * PIXEL_RUN;
    const int64_t count = fer_min(PIXEL_RUN, pixels - first);
    fer_cpu_transpose_tile((char*)self->images + image + (first * channels), channels,
                           (const char*)self->planes + image + first, pixels, channels, count, 1);
  }
}

static void locate_group(const void* context, int64_t index, int64_t* out_first_row,
                         int64_t* out_matrix) {
  const prepared_conv* self = context;
  *out_first_row = index * self->base.gemm.rows;
  *out_matrix = index % self->groups;
}

/* Copies the taps of the axes from `axis` on, and returns the end of what it wrote. `pixel` counts
 * over the earlier axes, and is negative within their padding. */
static uint8_t* gather_taps(const prepared_conv* self, const uint8_t* image, const int64_t* starts,
                            int axis, int64_t pixel, uint8_t* to) {
  const fer_window* window = &self->convolution.window;
  const fer_window_axis* sizes = &window->axes[axis];
  const bool is_one_run = axis + 1 == window->rank && self->groups == 1 && sizes->dilation == 1;
  if (is_one_run && pixel >= 0 && starts[axis] >= 0 &&
      starts[axis] + sizes->kernel <= sizes->input) {
    const int64_t size = sizes->kernel * self->channels;
    memcpy(to, image + (((pixel * sizes->input) + starts[axis]) * self->channels), (size_t)size);
    return to + size;
  }
  for (int64_t tap = 0; tap < sizes->kernel; tap++) {
    const int64_t position = starts[axis] + (tap * sizes->dilation);
    const bool inside = pixel >= 0 && position >= 0 && position < sizes->input;
    const int64_t next = inside ? (pixel * sizes->input) + position : -1;
    if (axis + 1 < window->rank) {
      to = gather_taps(self, image, starts, axis + 1, next, to);
      continue;
    }
    if (inside) {
      memcpy(to, image + (next * self->convolution.input_channels), (size_t)self->channels);
    } else {
      memset(to, self->padding, (size_t)self->channels);
    }
    to += self->channels;
  }
  return to;
}

static const uint8_t* patch_row(const void* context, int64_t index, uint8_t* buffer) {
  const prepared_conv* self = context;
  if (self->base.gemm.row_length == 0) {
    return buffer;
  }
  const fer_window* window = &self->convolution.window;
  int64_t starts[FER_MAX_SPATIAL];
  for (int axis = window->rank - 1; axis >= 0; axis--) {
    const fer_window_axis* sizes = &window->axes[axis];
    starts[axis] = (index % sizes->output * sizes->stride) - sizes->pad_begin;
    index /= sizes->output;
  }
  const uint8_t* image = self->images + (index % self->groups * self->channels) +
                         (index / self->groups * self->pixels * self->convolution.input_channels);
  gather_taps(self, image, starts, 0, 0, buffer);
  return buffer;
}

static fer_status run_conv(fer_call* call) {
  prepared_conv* self = call->prepared;
  const fer_operand* zero = fer_call_input(call, FER_INTEGER_DATA_ZERO);
  self->padding = zero != NULL ? *(const uint8_t*)zero->data : 0;
  self->planes = call->inputs[FER_INTEGER_DATA].data;
  self->images = (uint8_t*)call->scratch + self->images_offset;
  if (call->inputs[FER_INTEGER_DATA].count > 0) {
    fer_threads_split(call->threads,
                      self->convolution.batch * fer_divide_up(self->pixels, PIXEL_RUN),
                      4 * PIXEL_RUN * self->convolution.input_channels, move_channels_last, self);
  }
  return run_gemm(call, &self->base, &(fer_integer_source){self, locate_group, patch_row});
}

#define MATMUL_KERNEL \
  .prepared_size = sizeof(prepared_matmul), .reshape = reshape_matmul, .run = run_matmul
#define CONV_KERNEL .prepared_size = sizeof(prepared_conv), .reshape = reshape_conv, .run = run_conv

const fer_kernel fer_cpu_integer_product_kernels[] = {
    {.op = "MatMulInteger", MATMUL_KERNEL},
    {.op = "ferrule.IntegerMatMul", MATMUL_KERNEL},
    {.op = "ConvInteger", CONV_KERNEL},
    {.op = "ferrule.IntegerConv", CONV_KERNEL},
    {0},
};
