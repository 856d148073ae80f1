#include "core/ops/window.h"

#include <inttypes.h>

#include "core/base/checked.h"

/* Small enough that the product of two, plus a few sizes, fits 63 bits. */
#define MAX_SETTING ((int64_t)INT32_MAX)

typedef enum auto_pad { NOT_SET, VALID, SAME_UPPER, SAME_LOWER } auto_pad;

static fer_status read_list(const fer_node* node, const char* name, int count, int64_t least,
                            int64_t fallback, int64_t* out_values) {
  const fer_integers list = fer_node_integers(node, name);
  if (list.count != 0 && list.count != (size_t)count) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s has %zu values, but this input needs %d",
                         name, list.count, count);
  }
  for (int i = 0; i < count; i++) {
    if (list.count != 0 && (list.items[i] < least || list.items[i] > MAX_SETTING)) {
      return fer_node_fail(node, FER_INVALID_MODEL,
                           "%s holds %" PRId64 "; expected %" PRId64 " to %" PRId64, name,
                           list.items[i], least, MAX_SETTING);
    }
    out_values[i] = list.count != 0 ? list.items[i] : fallback;
  }
  return FER_OK;
}

static fer_status read_kernel(const fer_node* node, const fer_dim* kernel, fer_window* window) {
  int64_t declared[FER_MAX_SPATIAL];
  FER_TRY(read_list(node, "kernel_shape", window->rank, 1, FER_DIM_UNKNOWN, declared));
  for (int i = 0; i < window->rank; i++) {
    const fer_dim actual = kernel != NULL ? kernel[i] : FER_DIM_UNKNOWN;
    if (kernel == NULL && declared[i] == FER_DIM_UNKNOWN) {
      return fer_node_fail(node, FER_INVALID_MODEL, "kernel_shape needs %d values", window->rank);
    }
    if (fer_dims_conflict(actual, declared[i])) {
      return fer_node_fail(node, FER_INVALID_MODEL,
                           "kernel_shape[%d] is %" PRId64 ", but the weights have %" PRId64, i,
                           declared[i], actual);
    }
    if (fer_dim_is_known(actual) && (actual < 1 || actual > MAX_SETTING)) {
      return fer_node_fail(node, FER_INVALID_MODEL,
                           "the kernel has size %" PRId64 "; expected 1 to %" PRId64, actual,
                           MAX_SETTING);
    }
    window->axes[i].kernel = fer_dims_merge(actual, declared[i]);
  }
  return FER_OK;
}

/* Fills in all but the outputs and automatic padding. */
static fer_status read_window(const fer_node* node, int rank, const fer_dim* input,
                              const fer_dim* kernel, fer_window* window, auto_pad* out_mode) {
  static const char* const modes[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
  if (rank < 1 || rank > FER_MAX_SPATIAL) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "the input needs a batch, channels and 1 to %d spatial axes",
                         FER_MAX_SPATIAL);
  }
  int mode = NOT_SET;
  if (fer_node_string(node, "auto_pad", "")[0] != '\0') {
    FER_TRY(fer_node_choice(node, "auto_pad", modes, &mode));
  }
  int64_t strides[FER_MAX_SPATIAL];
  int64_t dilations[FER_MAX_SPATIAL];
  int64_t pads[2 * FER_MAX_SPATIAL] = {0};
  FER_TRY(read_list(node, "strides", rank, 1, 1, strides));
  FER_TRY(read_list(node, "dilations", rank, 1, 1, dilations));
  if (mode == NOT_SET) {
    FER_TRY(read_list(node, "pads", 2 * rank, 0, 0, pads));
  }
  *window = (fer_window){.rank = rank};
  for (int i = 0; i < rank; i++) {
    window->axes[i] = (fer_window_axis){.input = input[i],
                                        .output = FER_DIM_UNKNOWN,
                                        .stride = strides[i],
                                        .dilation = dilations[i],
                                        .pad_begin = pads[i],
                                        .pad_end = pads[rank + i]};
  }
  *out_mode = (auto_pad)mode;
  return read_kernel(node, kernel, window);
}

/* The distance that the kernel covers, for a known kernel. */
static int64_t span_of(const fer_window_axis* axis) {
  return ((axis->kernel - 1) * axis->dilation) + 1;
}

static void split_padding(fer_window_axis* axis, fer_dim total, auto_pad mode) {
  if (!fer_dim_is_known(total)) {
    axis->pad_begin = FER_DIM_UNKNOWN;
    axis->pad_end = FER_DIM_UNKNOWN;
    return;
  }
  /* A negative total asks for positions that no tap reaches. They go at the end. */
  const int64_t shared = fer_max(total, 0);
  axis->pad_begin = mode == SAME_UPPER ? shared / 2 : shared - (shared / 2);
  axis->pad_end = total - axis->pad_begin;
}

/* (input + offset) / stride. Every size takes this one form, so that equal ones compare equal. */
static fer_dim strided_size(fer_symbols* symbols, const fer_window_axis* axis, int64_t offset) {
  const fer_dim sum = offset == 0 ? axis->input : fer_dim_add(symbols, axis->input, offset);
  return axis->stride == 1 ? sum : fer_dim_divide(symbols, sum, axis->stride);
}

static void slide_same(fer_symbols* symbols, auto_pad mode, fer_window_axis* axis) {
  axis->output = strided_size(symbols, axis, axis->stride - 1);
  fer_dim total = FER_DIM_UNKNOWN;
  if (fer_dim_is_known(axis->input) && fer_dim_is_known(axis->kernel)) {
    total = fer_max(((axis->output - 1) * axis->stride) + span_of(axis) - axis->input, 0);
  }
  split_padding(axis, total, mode);
}

static fer_status slide_padded(const fer_node* node, fer_symbols* symbols, bool round_up,
                               fer_window_axis* axis) {
  if (!fer_dim_is_known(axis->kernel)) {
    return FER_OK;
  }
  int64_t slack = axis->pad_begin + axis->pad_end - span_of(axis);
  if (round_up) {
    /* No window starts in the padding at the end. */
    slack = fer_min(slack + axis->stride - 1, axis->pad_begin - 1);
  }
  if (fer_dim_is_known(axis->input) && axis->input + slack < 0) {
    if (axis->input == 0) {
      axis->output = 0;
      return FER_OK;
    }
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "a window of %" PRId64 " does not fit an axis of %" PRId64 " with %" PRId64
                         " of padding; the input must be larger",
                         span_of(axis), axis->input, axis->pad_begin + axis->pad_end);
  }
  axis->output = strided_size(symbols, axis, fer_dim_of(slack + axis->stride));
  return FER_OK;
}

fer_status fer_window_of(const fer_node* node, fer_symbols* symbols, int rank, const fer_dim* input,
                         const fer_dim* kernel, fer_window* out_window) {
  auto_pad mode;
  FER_TRY(read_window(node, rank, input, kernel, out_window, &mode));
  const bool round_up = fer_node_integer(node, "ceil_mode", 0) != 0;
  for (int i = 0; i < rank; i++) {
    if (mode == SAME_UPPER || mode == SAME_LOWER) {
      slide_same(symbols, mode, &out_window->axes[i]);
    } else {
      FER_TRY(slide_padded(node, symbols, round_up, &out_window->axes[i]));
    }
  }
  return FER_OK;
}

/* `wanted` is the size that output_shape asks for, or FER_DIM_UNKNOWN. */
static fer_status spread(const fer_node* node, fer_symbols* symbols, auto_pad mode, int64_t extra,
                         fer_dim wanted, fer_window_axis* axis) {
  if (!fer_dim_is_known(axis->kernel)) {
    axis->output = wanted;
    return FER_OK;
  }
  const fer_dim scaled = fer_dim_multiply(symbols, axis->input, axis->stride);
  const bool too_large = !fer_dim_is_known(scaled) || scaled > FER_MAX_ELEMENTS;
  if ((fer_dim_is_known(axis->input) && too_large) || span_of(axis) > FER_MAX_ELEMENTS) {
    return fer_node_fail(node, FER_INVALID_MODEL, "the strides or dilations are too large");
  }
  const int64_t overhang = span_of(axis) + extra - axis->stride;
  if (wanted != FER_DIM_UNKNOWN) {
    axis->output = wanted;
    split_padding(axis, fer_dim_is_known(scaled) ? scaled + overhang - wanted : scaled, mode);
    return FER_OK;
  }
  if (mode == SAME_UPPER || mode == SAME_LOWER) {
    split_padding(axis, overhang, mode);
  }
  axis->output = fer_dim_add(symbols, scaled, overhang - axis->pad_begin - axis->pad_end);
  if (fer_dim_is_known(axis->output) && axis->output < 0) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "the pads remove more than an input of size %" PRId64 " produces",
                         axis->input);
  }
  return FER_OK;
}

fer_status fer_transposed_window_of(const fer_node* node, fer_symbols* symbols, int rank,
                                    const fer_dim* input, const fer_dim* kernel,
                                    fer_window* out_window) {
  auto_pad mode;
  FER_TRY(read_window(node, rank, input, kernel, out_window, &mode));
  int64_t extra[FER_MAX_SPATIAL];
  FER_TRY(read_list(node, "output_padding", rank, 0, 0, extra));
  /* Some exporters put the batch and the channels in front. */
  const int skipped = fer_node_integers(node, "output_shape").count == (size_t)rank + 2 ? 2 : 0;
  int64_t wanted[FER_MAX_RANK];
  FER_TRY(read_list(node, "output_shape", rank + skipped, 0, FER_DIM_UNKNOWN, wanted));
  for (int i = 0; i < rank; i++) {
    FER_TRY(spread(node, symbols, mode, extra[i], wanted[skipped + i], &out_window->axes[i]));
  }
  return FER_OK;
}

fer_shape fer_window_output_shape(const fer_window* window, fer_dim batch, fer_dim channels,
                                  bool channels_last) {
  fer_shape shape = {.rank = window->rank + 2, .dims = {batch}};
  shape.dims[channels_last ? shape.rank - 1 : 1] = channels;
  for (int i = 0; i < window->rank; i++) {
    shape.dims[(channels_last ? 1 : 2) + i] = window->axes[i].output;
  }
  return shape;
}

int64_t fer_window_input_count(const fer_window* window) {
  int64_t count = 1;
  for (int i = 0; i < window->rank; i++) {
    count *= window->axes[i].input;
  }
  return count;
}

int64_t fer_window_output_count(const fer_window* window) {
  int64_t count = 1;
  for (int i = 0; i < window->rank; i++) {
    count *= window->axes[i].output;
  }
  return count;
}

int64_t fer_window_tap_count(const fer_window* window) {
  int64_t count = 1;
  for (int i = 0; i < window->rank; i++) {
    if (!fer_checked_multiply(count, window->axes[i].kernel, &count)) {
      return INT64_MAX;
    }
  }
  return count;
}

int64_t fer_window_source(const fer_window* window, int64_t position, int64_t tap) {
  int64_t source = 0;
  int64_t step = 1;
  for (int i = window->rank - 1; i >= 0; i--) {
    const fer_window_axis* axis = &window->axes[i];
    const int64_t at = ((position % axis->output) * axis->stride) +
                       ((tap % axis->kernel) * axis->dilation) - axis->pad_begin;
    if (at < 0 || at >= axis->input) {
      return -1;
    }
    source += at * step;
    step *= axis->input;
    position /= axis->output;
    tap /= axis->kernel;
  }
  return source;
}
