/* Packs the weights of compact nodes, and runs ferrule.CompactMatMul. */
#include "backends/cpu/quantised/compact.h"

#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/matmul.h"
#include "backends/cpu/quantised/low_bit_product.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/compact.h"
#include "core/runtime/backend.h"

enum { DETAIL_TAPS, DETAIL_DTYPE };
enum { HALF_BITS = 16, SMALLEST_BLOCK = 16 };

static bool is_signed(fer_dtype dtype) { return dtype == FER_INT8 || dtype == FER_INT4; }

/* Where a row of the strips lies along the source's depth. See fer_pack_weights(). */
static int64_t source_row(const fer_strip_layout* layout, int64_t row) {
  const int64_t taps = fer_max(layout->details[DETAIL_TAPS], 1);
  const int64_t channels = layout->depth / taps;
  return (row % channels * taps) + (row / channels);
}

/* Signed fields are shifted to unsigned, as their zero points are. */
static void pack_fields(const fer_strip_layout* layout, const void* source, int64_t first,
                        int64_t count, void* strip) {
  const fer_dtype dtype = (fer_dtype)layout->details[DETAIL_DTYPE];
  const int bits = fer_dtype_bits(dtype);
  const uint32_t flip = is_signed(dtype) ? 1U << (bits - 1) : 0;
  const uint32_t mask = (1U << bits) - 1;
  const int64_t bit_stride = layout->column_stride * bits;
  for (int64_t row = 0; row < layout->depth; row++) {
    uint32_t* restrict words = (uint32_t*)strip + (row * bits / 32 * layout->width);
    const int shift = (int)(row * bits % 32);
    uint64_t bit = (uint64_t)(first + (source_row(layout, row) * layout->depth_stride)) * bits;
    for (int64_t column = 0; column < count; column++, bit += bit_stride) {
      const uint32_t byte = ((const uint8_t*)source)[bit / 8];
      words[column] |= (((byte >> (bit % 8)) & mask) ^ flip) << shift;
    }
  }
}

static void pack_halves(const fer_strip_layout* layout, const void* source, int64_t first,
                        int64_t count, void* strip) {
  const int64_t stride = layout->column_stride;
  for (int64_t row = 0; row < layout->depth; row++) {
    uint16_t* to = (uint16_t*)strip + (row * layout->width);
    const int64_t start = first + (source_row(layout, row) * layout->depth_stride);
    for (int64_t column = 0; column < count; column++) {
      memcpy(&to[column], (const char*)source + ((start + (column * stride)) * sizeof *to),
             sizeof *to);
    }
  }
}

static void pack_scales(const fer_strip_layout* layout, const void* source, int64_t first,
                        int64_t count, void* strip) {
  for (int64_t block = 0; block < layout->depth; block++) {
    for (int64_t column = 0; column < count; column++) {
      const int64_t index =
          first + (block * layout->depth_stride) + (column * layout->column_stride);
      ((float*)strip)[(block * layout->width) + column] =
          (float)fer_load_double((fer_dtype)layout->details[DETAIL_DTYPE], source, index);
    }
  }
}

static fer_status prepare_scaling(fer_call* call, const fer_compact_form* form,
                                  fer_low_bit_weights* weights) {
  const fer_operand* scale = &call->inputs[FER_COMPACT_SCALE];
  const fer_dtype dtype = call->inputs[FER_COMPACT_WEIGHTS].dtype;
  fer_strip_layout layout = {.matrices = 1,
                             .depth = 1,
                             .columns = weights->words.layout.columns,
                             .width = weights->shared.width};
  if (form->by_column) {
    layout.depth = scale->count / layout.columns;
    layout.depth_stride = form->column_axis == 0 ? 1 : layout.columns;
    layout.column_stride = form->column_axis == 0 ? layout.depth : 1;
  }
  weights->shared.zero = is_signed(dtype) ? (float)(1 << (weights->shared.bits - 1)) : 0;
  if (fer_call_input(call, FER_COMPACT_ZERO) != NULL) {
    FER_TRY(fer_pack_zero_bytes(call, FER_COMPACT_ZERO, layout, weights->shared.bits,
                                is_signed(dtype), &weights->zero_bytes));
  }
  layout.strip_bytes = layout.depth * layout.width * (int64_t)sizeof(float);
  layout.details[DETAIL_DTYPE] = scale->dtype;
  return fer_strips_prepare(call, FER_COMPACT_SCALE, &layout, pack_scales, &weights->scales);
}

/* Filters have a scale for each block of channels and each tap, in that order. */
static fer_status map_blocks(fer_call* call, int64_t block, fer_low_bit_weights* weights) {
  const fer_strip_layout* layout = &weights->words.layout;
  const int64_t taps = layout->depth / call->inputs[FER_COMPACT_WEIGHTS].shape.dims[1];
  int32_t* blocks = NULL;
  FER_TRY(fer_arena_new(call->arena, (size_t)layout->depth, &blocks));
  for (int64_t row = 0; row < layout->depth; row++) {
    const int64_t position = source_row(layout, row);
    blocks[row] = (int32_t)((position / taps / block * taps) + (position % taps));
  }
  weights->shared.blocks = blocks;
  return FER_OK;
}

static fer_status prepare_weights(fer_call* call, fer_strip_layout layout,
                                  fer_low_bit_weights* weights) {
  const fer_operand* source = &call->inputs[FER_COMPACT_WEIGHTS];
  fer_compact_form form = {0};
  fer_compact_form_of(call->node, &form);
  const int bits = fer_dtype_bits(source->dtype);
  const int64_t whole = fer_divide_up(layout.depth, SMALLEST_BLOCK) * SMALLEST_BLOCK;
  const int64_t block = form.block > 0 ? fer_min(form.block, whole) : whole;
  weights->shared = (fer_low_bit_strip){.bits = bits, .width = layout.width, .block = block};
  weights->depth = layout.depth;
  layout.strip_bytes = fer_divide_up(layout.depth, block) * block * bits / 8 * layout.width;
  layout.details[DETAIL_DTYPE] = source->dtype;
  FER_TRY(fer_strips_prepare(call, FER_COMPACT_WEIGHTS, &layout,
                             bits == HALF_BITS ? pack_halves : pack_fields, &weights->words));
  if (form.block > 0 && source->shape.rank > 2) {
    FER_TRY(map_blocks(call, form.block, weights));
  }
  return bits == HALF_BITS ? FER_OK : prepare_scaling(call, &form, weights);
}

bool fer_accepts_compact(const fer_node* node) {
  fer_compact_form form;
  return fer_kernel_choice_of(node) != FER_CHOOSE_ONEDNN && fer_compact_form_of(node, &form);
}

static fer_upcoming expand_strip(const fer_strips* strips, int64_t index, int64_t first_row,
                                 int64_t rows, void* to) {
  const fer_low_bit_strip strip = fer_low_bit_strip_at(strips->compact, index);
  FER_SIMD_SELECT(fer_low_bits)->decode(&strip, first_row, rows, to);
  const int64_t row_bytes = strip.width * strip.bits / 8;
  return (fer_upcoming){(const char*)strip.words + ((first_row + rows) * row_bytes),
                        rows * row_bytes};
}

fer_status fer_prepare_compact_strips(fer_call* call, const fer_strip_layout* layout,
                                      fer_strips* out_strips) {
  fer_low_bit_weights* weights = NULL;
  FER_TRY(fer_arena_new(call->arena, 1, &weights));
  FER_TRY(prepare_weights(call, *layout, weights));
  *out_strips = (fer_strips){.layout = *layout,
                             .input = FER_COMPACT_WEIGHTS,
                             .per_matrix = weights->words.per_matrix,
                             .expand = expand_strip,
                             .compact = weights};
  return FER_OK;
}

typedef struct matmul_plan {
  fer_plain_matmul plain;
  fer_low_bit_product product;
} matmul_plan;

static fer_status reshape(fer_call* call) {
  matmul_plan* plan = call->prepared;
  FER_TRY(fer_plain_matmul_describe(call));
  fer_strip_layout layout = fer_layout_of_weights(&plan->plain.geometry);
  layout.width = FER_SIMD_SELECT(fer_low_bits)->width;
  plan->product.rows = plan->plain.geometry.rows;
  plan->product.is_ordered = true;
  FER_TRY(prepare_weights(call, layout, &plan->product.weights));
  return fer_low_bit_product_reshape(call, &plan->product);
}

static fer_status run(fer_call* call) {
  matmul_plan* plan = call->prepared;
  fer_epilogue epilogue = fer_epilogue_of_call(call, &plan->plain.activation);
  epilogue.alpha = plan->plain.geometry.alpha;
  fer_low_bit_product_run(call, &plan->product, &epilogue);
  return FER_OK;
}

const fer_kernel fer_cpu_compact_matmul_kernels[] = {
    {"ferrule.CompactMatMul", .accepts = fer_accepts_compact, .prepared_size = sizeof(matmul_plan),
     .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_COMPACT_WEIGHTS) | FER_INPUT(FER_COMPACT_SCALE),
     .reshape = reshape, .run = run},
    {0},
};
