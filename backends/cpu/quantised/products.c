/* Integer MatMul and Conv, as sources of rows for the integer GEMM. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/quantised/gemm.h"
#include "backends/cpu/quantised/patches.h"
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

static fer_status run_matmul(fer_call* call) {
  prepared_matmul* self = call->prepared;
  const fer_integer_source source = {self, locate_matrices,
                                     .matrix = call->inputs[FER_INTEGER_DATA].data};
  return run_gemm(call, &self->base, &source);
}

/* A convolution has a product for each image and group, and a row for each output position. */
typedef struct prepared_conv {
  prepared_gemm base;
  fer_byte_patches patches;
  size_t padding_offset;

  /* Channels-first images are first moved to the scratch. */
  bool moves_channels;
  size_t images_offset;
} prepared_conv;

static fer_status reshape_conv(fer_call* call) {
  prepared_conv* self = call->prepared;
  fer_convolution geometry;
  FER_TRY(fer_convolution_of(call->node, NULL, &call->inputs[0].shape, &call->inputs[1].shape,
                             &geometry));
  fer_integer_gemm* gemm = &self->base.gemm;
  gemm->depthwise = fer_is_depthwise(&geometry);
  const int64_t groups = gemm->depthwise ? 1 : geometry.groups;
  FER_TRY(fer_byte_patches_prepare(call, &geometry, groups, &self->patches));
  gemm->products = geometry.batch * groups;
  gemm->rows = fer_window_output_count(&geometry.window);
  gemm->taps = self->patches.taps;
  gemm->transposed = !geometry.channels_last;
  gemm->side_by_side = geometry.channels_last ? groups : 1;
  const int64_t depth = call->inputs[1].count / geometry.output_channels;
  const int64_t columns = geometry.output_channels / groups;
  const fer_strip_layout layout = {.matrices = groups,
                                   .depth = depth,
                                   .columns = columns,
                                   .matrix_stride = columns * depth,
                                   .depth_stride = 1,
                                   .column_stride = depth};
  call->operations = fer_convolution_operations(&geometry);
  self->moves_channels = !geometry.channels_last && call->inputs[0].count > 0;
  FER_TRY(fer_call_reserve_scratch(call, self->moves_channels ? call->inputs[0].count : 0, 1,
                                   &self->images_offset));
  FER_TRY(fer_call_reserve_scratch(call, geometry.input_channels, 1, &self->padding_offset));
  return prepare_gemm(call, &layout, &self->base);
}

enum { PIXEL_RUN = 64 };

static void move_channels_last(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const prepared_conv* self = call->prepared;
  const char* planes = call->inputs[FER_INTEGER_DATA].data;
  char* images = (char*)call->scratch + self->images_offset;
  const int64_t channels = self->patches.pixel_bytes;
  const int64_t pixels = fer_window_input_count(&self->patches.window);
  const int64_t runs = fer_divide_up(pixels, PIXEL_RUN);
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / runs * pixels * channels;
    const int64_t first = item % runs * PIXEL_RUN;
    const int64_t count = fer_min(PIXEL_RUN, pixels - first);
    fer_cpu_transpose_tile(images + image + (first * channels), channels, planes + image + first,
                           pixels, channels, count, 1);
  }
}

static void locate_group(const void* context, int64_t index, int64_t* out_first_row,
                         int64_t* out_matrix) {
  const prepared_conv* self = context;
  *out_first_row = index * self->base.gemm.rows;
  *out_matrix = index % self->patches.groups;
}

static void gather_patches(const void* context, int64_t first_row, int64_t count, void* buffer) {
  const prepared_conv* self = context;
  if (self->base.gemm.depthwise) {
    fer_locate_byte_patches(&self->patches, first_row, count, (const uint8_t**)buffer);
  } else {
    fer_copy_byte_patches(&self->patches, first_row, count, buffer, self->base.gemm.row_bytes);
  }
}

static fer_status run_conv(fer_call* call) {
  prepared_conv* self = call->prepared;
  fer_byte_patches* patches = &self->patches;
  const fer_operand* data = &call->inputs[FER_INTEGER_DATA];
  const fer_operand* zero = fer_call_input(call, FER_INTEGER_DATA_ZERO);
  uint8_t* scratch = call->scratch;
  patches->padding = memset(scratch + self->padding_offset,
                            zero != NULL ? *(const uint8_t*)zero->data : 0, patches->pixel_bytes);
  patches->images = self->moves_channels ? scratch + self->images_offset : data->data;
  if (self->moves_channels) {
    const int64_t runs = fer_divide_up(fer_window_input_count(&patches->window), PIXEL_RUN);
    fer_threads_split(call->threads, data->shape.dims[0] * runs,
                      4 * PIXEL_RUN * patches->pixel_bytes, move_channels_last, call);
  }
  const bool gathers = self->base.gemm.depthwise || !fer_patches_are_pixels(patches);
  const fer_integer_source source = {self, locate_group, gathers ? gather_patches : NULL,
                                     patches->images};
  return run_gemm(call, &self->base, &source);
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
