#include <math.h>

#include "core/base/checked.h"
#include "core/ops/resize.h"

/* Training frameworks find coordinates in float32, and a tie between two neighbours falls as their
 * rounding makes it. So each step rounds likewise, while float32 can still tell positions apart. */
static double rounded(bool single, double value) { return single ? (double)(float)value : value; }

static double half_pixel(bool single, double position, double scale, double offset) {
  return rounded(single, rounded(single, offset + rounded(single, (position + 0.5) / scale)) - 0.5);
}

static double spread(bool single, double position, const fer_resize_axis* axis) {
  const double extent = rounded(single, axis->crop_end - axis->crop_start);
  const double last = (double)(axis->input - 1);
  const double origin = rounded(single, axis->crop_start * last);
  if (axis->output == 1) {
    return rounded(single, origin + (extent * last / 2));
  }
  const double along = rounded(single, rounded(single, position * extent) * last);
  return rounded(single, origin + rounded(single, along / (double)(axis->output - 1)));
}

static double source_coordinate(const fer_resize* resize, const fer_resize_axis* axis,
                                int64_t index) {
  const bool single = !resize->double_precision && fer_max(axis->input, axis->output) < (1 << 22);
  const double scale = rounded(single, axis->scale);
  const double position = (double)index;
  switch (resize->mapping) {
    case FER_MAP_HALF_PIXEL_SYMMETRIC: {
      const double input = (double)axis->input;
      const double filled = rounded(single, (double)axis->output / rounded(single, scale * input));
      return half_pixel(single, position, scale, rounded(single, input / 2 * (1 - filled)));
    }
    case FER_MAP_PYTORCH_HALF_PIXEL:
      return axis->output == 1 ? 0 : half_pixel(single, position, scale, 0);
    case FER_MAP_ALIGN_CORNERS:
      return axis->output == 1 ? 0 : spread(single, position, axis);
    case FER_MAP_ASYMMETRIC:
      return rounded(single, position / scale);
    case FER_MAP_CROP:
      return spread(single, position, axis);
    case FER_MAP_HALF_PIXEL_FOR_NEAREST:
      return rounded(single, (position + 0.5) / scale);
    default:
      return half_pixel(single, position, scale, 0);
  }
}

static bool is_outside(const fer_resize* resize, const fer_resize_axis* axis, double coordinate) {
  return resize->mapping == FER_MAP_CROP &&
         !(coordinate >= 0 && coordinate <= (double)(axis->input - 1));
}

bool fer_resize_changes_axis(const fer_resize* resize, int axis) {
  const fer_resize_axis* sizes = &resize->axes[axis];
  return sizes->input != sizes->output || sizes->scale != 1 || sizes->crop_start != 0 ||
         sizes->crop_end != 1;
}

static double round_to_neighbour(fer_resize_rounding rounding, double coordinate, double scale) {
  switch (rounding) {
    case FER_ROUND_HALF_DOWN:
      return ceil(coordinate - 0.5);
    case FER_ROUND_HALF_UP:
      return floor(coordinate + 0.5);
    case FER_ROUND_DOWN:
      return floor(coordinate);
    case FER_ROUND_UP:
      return ceil(coordinate);
    default:
      return scale < 1 ? ceil(coordinate) : floor(coordinate);
  }
}

int64_t fer_resize_nearest(const fer_resize* resize, int axis, int64_t position) {
  const fer_resize_axis* sizes = &resize->axes[axis];
  const double coordinate = source_coordinate(resize, sizes, position);
  if (is_outside(resize, sizes, coordinate)) {
    return FER_RESIZE_OUTSIDE;
  }
  const double neighbour = round_to_neighbour(resize->rounding, coordinate, sizes->scale);
  return fer_clamp((int64_t)neighbour, 0, sizes->input - 1);
}

/* Antialiasing widens the filter by as much as the axis shrinks. */
static double filter_scale(const fer_resize* resize, int axis) {
  return resize->antialias ? fmin(resize->axes[axis].scale, 1) : 1;
}

int64_t fer_resize_tap_count(const fer_resize* resize, int axis) {
  const double radius = resize->mode == FER_RESIZE_CUBIC ? 2 : 1;
  return 2 * (int64_t)ceil(radius / filter_scale(resize, axis));
}

static double filter_weight(const fer_resize* resize, double distance) {
  const double a = resize->cubic_coefficient;
  if (resize->mode == FER_RESIZE_LINEAR) {
    return fmax(1 - distance, 0);
  }
  if (distance <= 1) {
    return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  }
  return distance < 2 ? a * (((((distance - 5) * distance) + 8) * distance) - 4) : 0;
}

void fer_resize_taps(const fer_resize* resize, int axis, int64_t position, int64_t* out_positions,
                     double* out_weights) {
  const fer_resize_axis* sizes = &resize->axes[axis];
  const int64_t count = fer_resize_tap_count(resize, axis);
  const double coordinate = source_coordinate(resize, sizes, position);
  if (is_outside(resize, sizes, coordinate)) {
    out_positions[0] = FER_RESIZE_OUTSIDE;
    return;
  }
  const int64_t first = (int64_t)floor(coordinate) - (count / 2) + 1;
  double total = 0;
  for (int64_t tap = 0; tap < count; tap++) {
    const int64_t source = first + tap;
    const double distance = fabs((double)source - coordinate) * filter_scale(resize, axis);
    out_positions[tap] = fer_clamp(source, 0, sizes->input - 1);
    const bool excluded = resize->exclude_outside && out_positions[tap] != source;
    out_weights[tap] = excluded ? 0 : filter_weight(resize, distance);
    total += out_weights[tap];
  }
  for (int64_t tap = 0; total != 0 && tap < count; tap++) {
    out_weights[tap] /= total;
  }
}
