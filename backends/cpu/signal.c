/* Fourier transforms, window functions and the mel filter bank. */
#include <math.h>
#include <string.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "backends/cpu/fft.h"
#include "core/base/checked.h"

/* Where the rows of a transform lie in a tensor, in samples. Rows come in groups. */
typedef struct row_layout {
  int64_t group_stride;
  int64_t row_stride;
  int64_t sample_stride;
  int64_t samples;
  int64_t components; /* of a sample: 1 if it is real, else 2 */
} row_layout;

typedef struct transform {
  fer_fft fft;
  bool inverse;
  bool windowed; /* by input 2 */
  int64_t groups;
  int64_t rows; /* in a group */
  row_layout input;
  row_layout output;
  fer_worker_scratch work;
} transform;

static int64_t sample_index(const transform* plan, const row_layout* layout, int64_t row) {
  return ((row / plan->rows * layout->group_stride) + (row % plan->rows * layout->row_stride)) *
         layout->components;
}

static void load_row(const fer_call* call, int64_t row, fer_complex* work) {
  const transform* plan = call->prepared;
  const fer_operand* input = &call->inputs[0];
  const int64_t length = plan->fft.length;
  const bool mirrored = plan->output.components == 1;
  const int64_t count = fer_min(plan->input.samples, mirrored ? (length / 2) + 1 : length);
  memset(work + count, 0, (size_t)(length - count) * sizeof(*work));
  int64_t index = sample_index(plan, &plan->input, row);
  for (int64_t i = 0; i < count; i++) {
    const double weight = plan->windowed ? fer_element(&call->inputs[2], i) : 1;
    const double imaginary = plan->input.components == 2 ? fer_element(input, index + 1) : 0;
    work[i].real = fer_element(input, index) * weight;
    work[i].imaginary = (plan->inverse ? -imaginary : imaginary) * weight;
    index += plan->input.sample_stride * plan->input.components;
  }
  for (int64_t i = 1; mirrored && 2 * i < length; i++) {
    work[length - i] = (fer_complex){work[i].real, -work[i].imaginary};
  }
}

static void store_row(const fer_call* call, int64_t row, const fer_complex* result) {
  const transform* plan = call->prepared;
  const double scale = plan->inverse ? 1 / (double)plan->fft.length : 1;
  int64_t index = sample_index(plan, &plan->output, row);
  for (int64_t i = 0; i < plan->output.samples; i++) {
    fer_set_element(&call->outputs[0], index, result[i].real * scale);
    if (plan->output.components == 2) {
      /* These two bins of a real signal are real. Rounding must not decide their phase. */
      const bool is_real = plan->input.components == 1 && (i == 0 || 2 * i == plan->fft.length);
      const double imaginary = result[i].imaginary * (plan->inverse ? -scale : scale);
      fer_set_element(&call->outputs[0], index + 1, is_real ? 0 : imaginary);
    }
    index += plan->output.sample_stride * plan->output.components;
  }
}

static void transform_task(void* context, int64_t begin, int64_t end, int worker) {
  const fer_call* call = context;
  const transform* plan = call->prepared;
  fer_complex* work = fer_scratch_of_worker(call, plan->work, worker);
  for (int64_t row = begin; row < end; row++) {
    load_row(call, row, work);
    store_row(call, row, fer_fft_run(&plan->fft, work));
  }
}

static fer_status transform_run(fer_call* call) {
  const transform* plan = call->prepared;
  fer_threads_split(call->threads, plan->groups * plan->rows, 64 * plan->fft.size, transform_task,
                    call);
  return FER_OK;
}

static fer_status prepare_transform(fer_call* call, int64_t length) {
  transform* plan = call->prepared;
  FER_TRY(fer_fft_prepare(call->arena, length, &plan->fft));
  call->operations =
      5 * (double)(plan->groups * plan->rows) * (double)length * log2((double)length);
  return fer_reserve_for_workers(call, 2 * plan->fft.size, sizeof(fer_complex), &plan->work);
}

static int64_t integer_input(const fer_call* call, int index, int64_t fallback) {
  const fer_operand* input = fer_call_input(call, index);
  return input != NULL ? fer_load_integer(input->dtype, input->data, 0) : fallback;
}

static row_layout layout_along(const fer_shape* shape, int axis) {
  const int64_t inner = fer_shape_product(shape, axis + 1, shape->rank - 1);
  return (row_layout){.group_stride = shape->dims[axis] * inner,
                      .row_stride = 1,
                      .sample_stride = inner,
                      .samples = shape->dims[axis],
                      .components = shape->dims[shape->rank - 1]};
}

static fer_status dft_reshape(fer_call* call) {
  transform* plan = call->prepared;
  const fer_shape* shape = &call->inputs[0].shape;
  const int axis = (int)(integer_input(call, 2, -2) + shape->rank) % shape->rank;
  plan->inverse = fer_node_integer(call->node, "inverse", 0) != 0;
  plan->input = layout_along(shape, axis);
  plan->output = layout_along(&call->outputs[0].shape, axis);
  plan->groups = fer_shape_product(shape, 0, axis);
  plan->rows = plan->input.sample_stride;
  return prepare_transform(
      call, integer_input(call, 1, plan->inverse ? plan->output.samples : plan->input.samples));
}

static fer_status stft_reshape(fer_call* call) {
  transform* plan = call->prepared;
  const fer_shape* signal = &call->inputs[0].shape;
  const fer_shape* spectra = &call->outputs[0].shape;
  plan->windowed = fer_call_input(call, 2) != NULL;
  const int64_t length =
      integer_input(call, 3, plan->windowed ? call->inputs[2].count : signal->dims[1]);
  plan->groups = spectra->dims[0];
  plan->rows = spectra->dims[1];
  plan->input = (row_layout){.group_stride = signal->dims[1],
                             .row_stride = integer_input(call, 1, 1),
                             .sample_stride = 1,
                             .samples = length,
                             .components = signal->rank == 3 ? signal->dims[2] : 1};
  plan->output = (row_layout){.group_stride = plan->rows * spectra->dims[2],
                              .row_stride = spectra->dims[2],
                              .sample_stride = 1,
                              .samples = spectra->dims[2],
                              .components = 2};
  return prepare_transform(call, length);
}

/* ---- Windows ---- */

/* A symmetric window of one sample is the window's centre. */
static fer_status fill_window(fer_call* call, double constant, double first, double second) {
  const fer_operand* output = &call->outputs[0];
  const int64_t period = output->count - (fer_node_integer(call->node, "periodic", 1) == 0);
  for (int64_t i = 0; i < output->count; i++) {
    const double angle = period == 0 ? M_PI : 2 * M_PI * (double)i / (double)period;
    fer_set_element(output, i, constant - (first * cos(angle)) + (second * cos(2 * angle)));
  }
  return FER_OK;
}

static fer_status hann_run(fer_call* call) { return fill_window(call, 0.5, 0.5, 0); }

static fer_status blackman_run(fer_call* call) { return fill_window(call, 0.42, 0.5, 0.08); }

static fer_status hamming_run(fer_call* call) {
  return fill_window(call, fer_node_float(call->node, "alpha", 0.54F),
                     fer_node_float(call->node, "beta", 0.46F), 0);
}

/* ---- MelWeightMatrix ---- */

static double mel_of(double hertz) { return 2595 * log10(1 + (hertz / 700)); }

static double bin_of(const fer_call* call, double hertz) {
  return floor((fer_scalar_input(call, 1, 0) + 1) * hertz / fer_scalar_input(call, 2, 1));
}

/* The spectrum's bin at which the `point`th of the filters' corners lies. */
static int64_t corner_bin(const fer_call* call, int64_t point) {
  const fer_shape* shape = &call->outputs[0].shape;
  const double low = mel_of(fer_scalar_input(call, 3, 0));
  const double step = (mel_of(fer_scalar_input(call, 4, 0)) - low) / (double)(shape->dims[1] + 2);
  const double hertz = 700 * (pow(10, (low + (step * (double)point)) / 2595) - 1);
  return fer_clamp((int64_t)bin_of(call, hertz), 0, shape->dims[0] - 1);
}

static fer_status mel_run(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  const double lower = fer_scalar_input(call, 3, 0);
  const double upper = fer_scalar_input(call, 4, 0);
  if (!(lower >= 0 && lower <= upper && bin_of(call, upper) < (double)output->shape.dims[0])) {
    return fer_node_fail(
        call->node, FER_INVALID_INPUT,
        "the edges, %g and %g Hz, must rise from 0 to at most half the sample rate", lower, upper);
  }
  memset(output->data, 0, fer_operand_bytes(output));
  const int64_t bands = output->shape.dims[1];
  for (int64_t band = 0; band < bands; band++) {
    const int64_t left = corner_bin(call, band);
    const int64_t centre = corner_bin(call, band + 1);
    const int64_t right = corner_bin(call, band + 2);
    for (int64_t bin = left; bin < centre; bin++) {
      fer_set_element(output, (bin * bands) + band, (double)(bin - left) / (double)(centre - left));
    }
    fer_set_element(output, (centre * bands) + band, 1);
    for (int64_t bin = centre + 1; bin < right; bin++) {
      fer_set_element(output, (bin * bands) + band,
                      (double)(right - bin) / (double)(right - centre));
    }
  }
  return FER_OK;
}

const fer_kernel fer_cpu_signal_kernels[] = {
    {.op = "DFT",
     .dtypes = FER_WIDE_FLOATS,
     .prepared_size = sizeof(transform),
     .reshape = dft_reshape,
     .run = transform_run},
    {.op = "STFT",
     .dtypes = FER_WIDE_FLOATS,
     .prepared_size = sizeof(transform),
     .reshape = stft_reshape,
     .run = transform_run},
    {.op = "HannWindow", .run = hann_run},
    {.op = "HammingWindow", .run = hamming_run},
    {.op = "BlackmanWindow", .run = blackman_run},
    {.op = "MelWeightMatrix", .run = mel_run},
    {0},
};
