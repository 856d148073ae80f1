/* Fourier transforms, window functions and the mel filter bank. */
#include "core/ops/families.h"
#include "core/ops/rules.h"

/* Reads a scalar input that is a size of at least `least`. Leaves `*out_size` if it is omitted. */
static fer_status read_size(const fer_inference* inference, int index, const char* what,
                            int64_t least, fer_dim* out_size) {
  if (fer_input(inference, index) == NULL) {
    return FER_OK;
  }
  FER_TRY(fer_require_scalar(inference, index, what));
  const fer_dim size = fer_input_count(inference, index) == 1
                           ? fer_input_element(inference, index, 0)
                           : FER_DIM_UNKNOWN;
  if (fer_dim_is_known(size) && (size < least || size > FER_MAX_ELEMENTS)) {
    return fer_reject(inference, "%s must be from %lld to 2^40, not %lld", what, (long long)least,
                      (long long)size);
  }
  *out_size = size;
  return FER_OK;
}

static fer_dim half_spectrum(const fer_inference* inference, fer_dim length) {
  return fer_dim_add(inference->symbols, fer_dim_divide(inference->symbols, length, 2), 1);
}

static fer_status check_components(const fer_inference* inference, bool must_be_real) {
  const fer_shape* shape = fer_input_shape(inference, 0);
  const fer_dim components = shape->rank < 2 ? 0 : shape->dims[shape->rank - 1];
  if (fer_dims_conflict(components, 1) && fer_dims_conflict(components, 2)) {
    return fer_reject(inference, "the signal must end in an axis of 1 (real) or 2 (complex): %s",
                      fer_shape_text(shape).chars);
  }
  if (must_be_real && components == 2) {
    return fer_reject(inference, "a complex signal has no one-sided transform; set onesided to 0");
  }
  return FER_OK;
}

static fer_status dft_upgrade(fer_node* node) {
  if (node->opset >= 20) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  const int64_t axis = fer_node_integer(node, "axis", 1);
  fer_set_input(&builder, node, 2, fer_build_constant(&builder, FER_INT64, &(fer_shape){0}, &axis));
  fer_node_remove_attribute(node, "axis");
  return builder.status;
}

/* Gives -1 if the axis is not known. */
static fer_status dft_axis(const fer_inference* inference, int* out_axis) {
  const int rank = fer_input_shape(inference, 0)->rank;
  FER_TRY(fer_require_scalar(inference, 2, "axis"));
  fer_dim axis = -2;
  if (fer_input(inference, 2) != NULL) {
    axis =
        fer_input_count(inference, 2) == 1 ? fer_input_element(inference, 2, 0) : FER_DIM_UNKNOWN;
  }
  *out_axis = -1;
  if (fer_dim_is_known(axis)) {
    FER_TRY(fer_resolve_axis(inference->node, axis, rank, out_axis));
  }
  if (*out_axis == rank - 1) {
    return fer_reject(inference, "axis %lld holds the real and imaginary parts", (long long)axis);
  }
  return FER_OK;
}

static fer_status dft_shape(const fer_inference* inference) {
  const bool inverse = fer_node_integer(inference->node, "inverse", 0) != 0;
  const bool one_sided = fer_node_integer(inference->node, "onesided", 0) != 0;
  const bool to_real = inverse && one_sided;
  FER_TRY(check_components(inference, one_sided && !inverse));
  int axis = 0;
  FER_TRY(dft_axis(inference, &axis));
  fer_shape shape = *fer_input_shape(inference, 0);
  if (axis < 0) {
    shape = fer_shape_of_rank(shape.rank);
  } else {
    fer_dim length = shape.dims[axis];
    if (to_real) {
      length = fer_dim_multiply(inference->symbols, fer_dim_add(inference->symbols, length, -1), 2);
    }
    FER_TRY(read_size(inference, 1, "dft_length", 1, &length));
    if (fer_dim_is_known(length) && length < (one_sided ? 1 : 0)) {
      return fer_reject(inference, "axis %d of %s is too short to transform", axis,
                        fer_shape_text(&shape).chars);
    }
    shape.dims[axis] = one_sided && !inverse ? half_spectrum(inference, length) : length;
  }
  shape.dims[shape.rank - 1] = to_real ? 1 : 2;
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

static fer_status stft_frame_length(const fer_inference* inference, fer_dim* out_length) {
  const fer_dim samples = fer_input_shape(inference, 0)->dims[1];
  FER_TRY(fer_require_rank(inference, 2, "window", 1));
  const bool windowed = fer_input(inference, 2) != NULL;
  fer_dim length = windowed ? fer_input_shape(inference, 2)->dims[0] : samples;
  FER_TRY(read_size(inference, 3, "frame_length", 1, &length));
  FER_TRY(fer_require_shape(inference, 2, "window", &FER_SHAPE(length)));
  if (length == 0 || (fer_dims_conflict(length, samples) && length > samples)) {
    return fer_reject(inference, "a signal of shape %s has no frame of %lld samples",
                      fer_shape_text(fer_input_shape(inference, 0)).chars, (long long)length);
  }
  *out_length = length;
  return FER_OK;
}

/* PyTorch exports a real signal without its last axis. */
static fer_status stft_shape(const fer_inference* inference) {
  const fer_shape* signal = fer_input_shape(inference, 0);
  const bool one_sided = fer_node_integer(inference->node, "onesided", 1) != 0;
  if (signal->rank != 2) {
    FER_TRY(fer_require_rank(inference, 0, "signal", 3));
    FER_TRY(check_components(inference, one_sided));
  }
  fer_dim step = 1;
  fer_dim length = 1;
  FER_TRY(read_size(inference, 1, "frame_step", 1, &step));
  FER_TRY(stft_frame_length(inference, &length));
  fer_symbols* symbols = inference->symbols;
  const fer_dim spare = fer_dim_subtract(symbols, signal->dims[1], length);
  const fer_dim frames = fer_dim_add(symbols, fer_dim_divide(symbols, spare, step), 1);
  const fer_dim bins = one_sided ? half_spectrum(inference, length) : length;
  fer_set_output_shape(inference, 0, &FER_SHAPE(signal->dims[0], frames, bins, 2));
  return FER_OK;
}

static fer_status generated_types(const fer_inference* inference) {
  fer_dtype dtype = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "output_datatype", FER_FLOAT32, &dtype));
  if (!fer_dtype_in(dtype, FER_NUMBERS)) {
    return fer_reject(inference, "output_datatype must be numeric, not %s", fer_dtype_name(dtype));
  }
  fer_set_output_dtype(inference, 0, dtype);
  return FER_OK;
}

static fer_status window_shape(const fer_inference* inference) {
  fer_dim size = 0;
  FER_TRY(read_size(inference, 0, "size", 0, &size));
  fer_set_output_shape(inference, 0, &FER_SHAPE(size));
  return FER_OK;
}

static fer_status hamming_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  if (node->opset < 29) {
    fer_set_float(&builder, node, "alpha", 25.0F / 46);
    fer_set_float(&builder, node, "beta", 21.0F / 46);
  }
  return builder.status;
}

static fer_status mel_shape(const fer_inference* inference) {
  fer_dim bands = 0;
  fer_dim length = 0;
  fer_dim rate = 0;
  FER_TRY(read_size(inference, 0, "num_mel_bins", 0, &bands));
  FER_TRY(read_size(inference, 1, "dft_length", 1, &length));
  FER_TRY(read_size(inference, 2, "sample_rate", 1, &rate));
  FER_TRY(fer_require_scalar(inference, 3, "lower_edge_hertz"));
  FER_TRY(fer_require_scalar(inference, 4, "upper_edge_hertz"));
  fer_set_output_shape(inference, 0, &FER_SHAPE(half_spectrum(inference, length), bands));
  return FER_OK;
}

#define WINDOW_ATTRIBUTES "output_datatype:int periodic:int "
#define WINDOW                                                                                    \
  .inputs = "index", .outputs = "tensor", .shape_inputs = FER_INPUT(0), .types = generated_types, \
  .shape = window_shape

const fer_op fer_signal_ops[] = {
    {.type = "DFT",
     .inputs = "T index? int64?",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "inverse:int onesided:int",
     .shape_inputs = FER_INPUT(1) | FER_INPUT(2),
     .upgrade = dft_upgrade,
     .shape = dft_shape},
    {.type = "STFT",
     .inputs = "T index T? index?",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "onesided:int",
     .shape_inputs = FER_INPUT(1) | FER_INPUT(3),
     .shape = stft_shape},
    {.type = "HannWindow", WINDOW, .attributes = WINDOW_ATTRIBUTES},
    {.type = "BlackmanWindow", WINDOW, .attributes = WINDOW_ATTRIBUTES},
    {.type = "HammingWindow",
     WINDOW,
     .attributes = WINDOW_ATTRIBUTES "alpha:float beta:float",
     .upgrade = hamming_upgrade},
    {.type = "MelWeightMatrix",
     .inputs = "index index index T T",
     .outputs = "tensor",
     .dtypes = FER_FLOATS,
     .attributes = "output_datatype:int",
     .shape_inputs = FER_INPUT(0) | FER_INPUT(1) | FER_INPUT(2),
     .types = generated_types,
     .shape = mel_shape},
    {0},
};
