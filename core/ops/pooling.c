#include "core/ops/pooling.h"

#include <math.h>

#include "core/ops/families.h"
#include "core/ops/rules.h"

const char* const fer_pooling_mode_names[] = {"max", "average", "lp", NULL};

typedef struct pooling_kind {
  fer_pooling_mode mode;
  bool global;
} pooling_kind;

static void cover_whole_input(const fer_dim* input, int rank, fer_window* out_window) {
  *out_window = (fer_window){.rank = rank};
  for (int i = 0; i < rank; i++) {
    out_window->axes[i] = (fer_window_axis){
        .input = input[i], .output = 1, .kernel = input[i], .stride = 1, .dilation = 1};
  }
}

static fer_status read_kind(const fer_node* node, pooling_kind* out_kind) {
  if (node->op->detail != NULL) {
    *out_kind = *(const pooling_kind*)node->op->detail;
    return FER_OK;
  }
  int mode = 0;
  FER_TRY(fer_node_choice(node, "mode", fer_pooling_mode_names, &mode));
  *out_kind =
      (pooling_kind){(fer_pooling_mode)mode, fer_node_attribute(node, "kernel_shape") == NULL};
  return FER_OK;
}

static fer_status require_batch_and_channels(const fer_node* node, const fer_shape* x) {
  if (x->rank < 2) {
    return fer_node_fail(node, FER_INVALID_MODEL, "input %s lacks a batch or a channel axis",
                         fer_shape_text(x).chars);
  }
  return FER_OK;
}

fer_status fer_pooling_of(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                          fer_pooling* out_pooling) {
  FER_TRY(require_batch_and_channels(node, x));
  pooling_kind kind;
  FER_TRY(read_kind(node, &kind));
  const bool channels_last = node->op->detail == NULL;
  *out_pooling = (fer_pooling){
      .mode = kind.mode,
      .channels_last = channels_last,
      .counts_padding = fer_node_integer(node, "count_include_pad", 0) != 0,
      .column_major = fer_node_integer(node, "storage_order", 0) != 0,
      .exponent = fer_node_float(node, "exponent", (float)fer_node_integer(node, "p", 2)),
      .batch = x->dims[0],
      .channels = fer_shape_channels(x, channels_last),
  };
  if (!isfinite(out_pooling->exponent) || out_pooling->exponent <= 0) {
    return fer_node_fail(node, FER_INVALID_MODEL, "p is %g; expected a positive number",
                         out_pooling->exponent);
  }
  const fer_dim* input = fer_shape_spatial(x, channels_last);
  if (kind.global) {
    cover_whole_input(input, x->rank - 2, &out_pooling->window);
    return FER_OK;
  }
  return fer_window_of(node, symbols, x->rank - 2, input, NULL, &out_pooling->window);
}

static fer_status pooling_shape(const fer_inference* inference) {
  fer_pooling pooling;
  FER_TRY(
      fer_pooling_of(inference->node, inference->symbols, fer_input_shape(inference, 0), &pooling));
  const fer_shape output = fer_window_output_shape(&pooling.window, pooling.batch, pooling.channels,
                                                   pooling.channels_last);
  fer_set_output_shape(inference, 0, &output);
  fer_set_output_shape(inference, 1, &output);
  return FER_OK;
}

bool fer_node_is_onnx_pooling(const fer_node* node) {
  return node->op != NULL && node->op->shape == pooling_shape && node->op->detail != NULL;
}

/* In opset 1, `p` is a float. It lives on as `exponent`. */
static fer_status upgrade_lp_pool(fer_node* node) {
  const fer_attribute* p = fer_node_attribute(node, "p");
  if (p == NULL || p->kind != FER_ATTRIBUTE_FLOAT) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_set_float(&builder, node, "exponent", p->floats[0]);
  fer_node_remove_attribute(node, "p");
  return builder.status;
}

static fer_status max_unpool_shape(const fer_inference* inference) {
  const fer_shape* x = fer_input_shape(inference, 0);
  FER_TRY(fer_require_shape(inference, 1, "the indices", x));
  FER_TRY(require_batch_and_channels(inference->node, x));
  fer_window window;
  FER_TRY(fer_transposed_window_of(inference->node, inference->symbols, x->rank - 2, &x->dims[2],
                                   NULL, &window));
  fer_shape output = fer_window_output_shape(&window, x->dims[0], x->dims[1], false);
  FER_TRY(fer_require_shape(inference, 2, "output_shape", &FER_SHAPE(x->rank)));
  for (int i = 0; i < x->rank && fer_input(inference, 2) != NULL; i++) {
    output.dims[i] = fer_input_count(inference, 2) == x->rank ? fer_input_element(inference, 2, i)
                                                              : FER_DIM_UNKNOWN;
    if (fer_dim_is_known(output.dims[i]) && output.dims[i] < 0) {
      return fer_reject(inference, "output_shape has a negative size on axis %d", i);
    }
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

#define MAX_DTYPES (FER_FLOATS | FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8))
#define SLIDING_ATTRIBUTES FER_WINDOW_ATTRIBUTES "ceil_mode:int kernel_shape:ints! "
#define LP_ATTRIBUTES "exponent:float p:int"

const fer_op fer_pooling_ops[] = {
    {"MaxPool", "T", "T int64?", MAX_DTYPES, SLIDING_ATTRIBUTES "storage_order:int",
     .shape = pooling_shape, .detail = &(const pooling_kind){FER_POOLING_MAX, false}},
    {"AveragePool", "T", "T", FER_FLOATS, SLIDING_ATTRIBUTES "count_include_pad:int",
     .shape = pooling_shape, .detail = &(const pooling_kind){FER_POOLING_AVERAGE, false}},
    {"LpPool", "T", "T", FER_FLOATS, SLIDING_ATTRIBUTES LP_ATTRIBUTES, .upgrade = upgrade_lp_pool,
     .shape = pooling_shape, .detail = &(const pooling_kind){FER_POOLING_LP, false}},
    {"GlobalMaxPool", "T", "T", FER_FLOATS, .shape = pooling_shape,
     .detail = &(const pooling_kind){FER_POOLING_MAX, true}},
    {"GlobalAveragePool", "T", "T", FER_FLOATS, .shape = pooling_shape,
     .detail = &(const pooling_kind){FER_POOLING_AVERAGE, true}},
    {"GlobalLpPool", "T", "T", FER_FLOATS, LP_ATTRIBUTES, .upgrade = upgrade_lp_pool,
     .shape = pooling_shape, .detail = &(const pooling_kind){FER_POOLING_LP, true}},
    {"ferrule.Pooling", "T", "T", MAX_DTYPES,
     FER_WINDOW_ATTRIBUTES "ceil_mode:int count_include_pad:int kernel_shape:ints mode:string! "
                           "storage_order:int " LP_ATTRIBUTES,
     .shape = pooling_shape},
    {"MaxUnpool", "T int64 int64?", "T", FER_FLOATS, FER_WINDOW_ATTRIBUTES "kernel_shape:ints!",
     .shape_inputs = FER_INPUT(2), .shape = max_unpool_shape},
    {0},
};
