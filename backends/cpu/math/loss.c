#include "backends/cpu/families.h"
#include "backends/cpu/math/lanes.h"

static fer_status run_loss(fer_call* call) {
  const fer_operand* scores = &call->inputs[0];
  const fer_operand* labels = &call->inputs[1];
  const fer_operand* weights = fer_call_input(call, 2);
  const fer_operand* output = &call->outputs[0];
  const bool ignores = fer_node_attribute(call->node, "ignore_index") != NULL;
  const int64_t ignored = fer_node_integer(call->node, "ignore_index", 0);
  const char* reduction = fer_node_string(call->node, "reduction", "mean");
  const bool reduces = !fer_text_equal(reduction, "none");
  fer_lanes lanes;
  FER_TRY(fer_lanes_along(call, 1, &lanes));
  double total_loss = 0;
  double total_weight = 0;
  for (int64_t i = 0; i < labels->count; i++) {
    const int64_t label = fer_load_integer(labels->dtype, labels->data, i);
    double loss = 0;
    if (!ignores || label != ignored) {
      if (label < 0 || label >= lanes.length) {
        return fer_node_fail(call->node, FER_INVALID_INPUT,
                             "label %lld is %lld, but there are %lld classes", (long long)i,
                             (long long)label, (long long)lanes.length);
      }
      const int64_t row = (i / lanes.inner * lanes.length) + label;
      const double weight =
          weights != NULL ? fer_load_double(weights->dtype, weights->data, label) : 1;
      loss = -weight *
             fer_load_double(scores->dtype, scores->data, (row * lanes.inner) + (i % lanes.inner));
      total_loss += loss;
      total_weight += weight;
    }
    if (!reduces) {
      fer_store_double(output->dtype, output->data, i, loss);
    }
  }
  if (reduces) {
    const double divisor = fer_text_equal(reduction, "mean") ? total_weight : 1;
    fer_store_double(output->dtype, output->data, 0, total_loss / divisor);
  }
  return FER_OK;
}

const fer_kernel fer_cpu_loss_kernels[] = {
    {.op = "NegativeLogLikelihoodLoss", .dtypes = FER_FLOATS, .run = run_loss},
    {0},
};
