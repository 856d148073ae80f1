/* A layer's numbered parameters. */
#include <inttypes.h>
#include <string.h>

#include "core/ops/ncnn/layer.h"

const char* fer_parameter_name(int id) {
  static const char names[FER_NCNN_PARAMETERS][4] = {
      "p0",  "p1",  "p2",  "p3",  "p4",  "p5",  "p6",  "p7",  "p8",  "p9",  "p10",
      "p11", "p12", "p13", "p14", "p15", "p16", "p17", "p18", "p19", "p20", "p21",
      "p22", "p23", "p24", "p25", "p26", "p27", "p28", "p29", "p30", "p31",
  };
  return names[id];
}

float fer_parameter_real(int64_t integer) {
  enum { FIRST_NORMAL_BITS = 1 << 23 };
  if (integer > -FIRST_NORMAL_BITS && integer < FIRST_NORMAL_BITS) {
    return (float)integer;
  }
  const uint32_t bits = (uint32_t)integer;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static const fer_attribute* find(const fer_layer* layer, int id) {
  return fer_node_attribute(layer->node, fer_parameter_name(id));
}

static bool holds_integers(const fer_attribute* parameter) {
  return parameter->kind == FER_ATTRIBUTE_INT || parameter->kind == FER_ATTRIBUTE_INTS;
}

fer_integers fer_layer_integers(fer_layer* layer, int id) {
  const fer_attribute* parameter = find(layer, id);
  if (parameter == NULL || parameter->count == 0) {
    return (fer_integers){0};
  }
  bool valid = holds_integers(parameter);
  for (size_t index = 0; valid && index < parameter->count; index++) {
    valid = parameter->integers[index] == (int32_t)parameter->integers[index];
  }
  if (!valid) {
    fer_layer_reject(layer, "parameter %d takes 32-bit integers, written without a point", id);
    return (fer_integers){0};
  }
  return (fer_integers){parameter->integers, parameter->count};
}

fer_floats fer_layer_reals(fer_layer* layer, int id) {
  const fer_attribute* parameter = find(layer, id);
  if (parameter == NULL || parameter->count == 0) {
    return (fer_floats){0};
  }
  if (parameter->kind == FER_ATTRIBUTE_FLOAT || parameter->kind == FER_ATTRIBUTE_FLOATS) {
    return (fer_floats){parameter->floats, parameter->count};
  }
  if (!holds_integers(parameter)) {
    fer_layer_reject(layer, "parameter %d takes numbers, not text", id);
  }
  float* values = fer_layer_allocate(layer, parameter->count, sizeof *values);
  for (size_t index = 0; values != NULL && index < parameter->count; index++) {
    values[index] = fer_parameter_real(parameter->integers[index]);
  }
  return (fer_floats){values, values != NULL ? parameter->count : 0};
}

static bool is_single(fer_layer* layer, int id, size_t count) {
  if (count > 1) {
    fer_layer_reject(
        layer, "parameter %d takes one value, not %zu; a decimal comma must be a point", id, count);
  }
  return count == 1;
}

int64_t fer_layer_integer(fer_layer* layer, int id, int64_t fallback) {
  const fer_integers values = fer_layer_integers(layer, id);
  return is_single(layer, id, values.count) ? values.items[0] : fallback;
}

float fer_layer_real(fer_layer* layer, int id, float fallback) {
  const fer_floats values = fer_layer_reals(layer, id);
  return is_single(layer, id, values.count) ? values.items[0] : fallback;
}

int64_t fer_layer_within(fer_layer* layer, int id, int64_t fallback, int64_t least, int64_t most) {
  const int64_t value = fer_layer_integer(layer, id, fallback);
  if (value >= least && value <= most) {
    return value;
  }
  if (most == INT32_MAX) {
    fer_layer_reject(layer, "parameter %d is %" PRId64 "; expected at least %" PRId64, id, value,
                     least);
  } else {
    fer_layer_reject(layer, "parameter %d is %" PRId64 "; expected %" PRId64 " to %" PRId64, id,
                     value, least, most);
  }
  return least;
}

int64_t fer_layer_positive(fer_layer* layer, int id, int64_t fallback) {
  return fer_layer_within(layer, id, fallback, 1, INT32_MAX);
}

bool fer_layer_flag(fer_layer* layer, int id) { return fer_layer_integer(layer, id, 0) != 0; }

const char* fer_layer_text(const fer_layer* layer, int id) {
  const char* text = fer_node_string(layer->node, fer_parameter_name(id), "");
  return text[0] != '\0' ? text : NULL;
}

fer_shape fer_layer_declared_shape(fer_layer* layer) {
  static const int outermost_first[] = {2, 11, 1, 0};
  fer_shape shape = {0};
  for (size_t index = 0; index < FER_COUNT_OF(outermost_first); index++) {
    const int id = outermost_first[index];
    const int64_t size = fer_layer_integer(layer, id, 0);
    if (size != 0 || (shape.rank > 0 && id != 11)) {
      shape.dims[shape.rank++] = size > 0 ? size : FER_DIM_UNKNOWN;
    }
  }
  if (!fer_shape_within_limits(&shape)) {
    fer_layer_reject(layer, "the shape %s has more than 2^40 values", fer_shape_text(&shape).chars);
    return (fer_shape){0};
  }
  return shape;
}

int64_t fer_layer_weight_share(fer_layer* layer, int id, int64_t a, int64_t b, int64_t c) {
  const int64_t count = fer_layer_positive(layer, id, 0);
  const int64_t share = count / a / b / c;
  if (share == 0 || share * a * b * c != count) {
    fer_layer_reject(layer,
                     "parameter %d counts %" PRId64 " weights, which is no multiple of %" PRId64
                     " x %" PRId64 " x %" PRId64 ", as its other sizes require",
                     id, count, a, b, c);
    return 1;
  }
  return share;
}
