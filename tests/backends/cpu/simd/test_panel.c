/* The microkernel against its definition, for each instruction set. The values are small integers,
 * so every sum is exact. */
#include "backends/cpu/simd/panel.h"
#include "tests/support/check.h"

enum { STEP = 96, MAX_ROWS = 20, DEPTH = 5, GUARD = 12345 };

static float values[STEP * STEP];
static float results[STEP * (MAX_ROWS + 1)];

static float expected_at(const fer_panel_product* product, int64_t row, int64_t column) {
  const bool segmented = product->segment_offsets != NULL;
  const float* a = values + (segmented ? product->row_offsets[row] : row * product->a_step);
  const float* b = (const float*)product->b + column;
  float sum = 0;
  for (int64_t k = 0; k < product->depth * (segmented ? product->segments : 1); k++) {
    const int64_t first = segmented ? product->segment_offsets[k / product->depth] : 0;
    sum += a[first + (k % product->depth)] * b[k * product->b_step];
  }
  sum = (sum * product->alpha) + (product->bias != NULL ? product->bias[column] : 0);
  sum += product->start != NULL ? product->start[(row * product->start_step) + column] : 0;
  return (float)fer_activation_apply(&product->activation, sum);
}

static int64_t count_wrong(fer_isa isa, const fer_panel_product* product) {
  for (size_t i = 0; i < FER_COUNT_OF(results); i++) {
    results[i] = GUARD;
  }
  FER_SIMD_FOR(fer_panel, isa)->multiply(product);
  int64_t wrong = 0;
  for (int64_t i = 0; i < (product->rows + 1) * STEP; i++) {
    const bool inside = i / STEP < product->rows && i % STEP < product->columns;
    wrong += results[i] != (inside ? expected_at(product, i / STEP, i % STEP) : GUARD);
  }
  return wrong;
}

static void check_every_size(fer_panel_product product) {
  product.a = values;
  product.b = values + 1;
  product.b_step = STEP;
  product.c = results;
  product.c_step = STEP;
  for (fer_isa isa = FER_CPU_PORTABLE; isa <= fer_cpu_isa(); isa++) {
    for (product.rows = 0; product.rows <= MAX_ROWS; product.rows++) {
      for (product.columns = 1; product.columns <= 80; product.columns++) {
        CHECK_EQUAL(count_wrong(isa, &product), 0);
      }
    }
  }
}

static void every_tile_multiplies(void) {
  check_every_size((fer_panel_product){.depth = DEPTH, .a_step = 7, .alpha = 1});
}

static void no_depth_leaves_the_bias(void) {
  check_every_size((fer_panel_product){.alpha = 1, .bias = values + 2});
}

static void every_tile_is_finished(void) {
  static const fer_activation activations[] = {{FER_ACTIVATION_RELU, 0, 0},
                                               {FER_ACTIVATION_CLIP, -20, 30},
                                               {FER_ACTIVATION_LEAKY_RELU, 0.5f, 0}};
  for (size_t i = 0; i < FER_COUNT_OF(activations); i++) {
    check_every_size((fer_panel_product){.depth = DEPTH,
                                         .a_step = 7,
                                         .upcoming = values,
                                         .alpha = -2,
                                         .bias = values + 2,
                                         .start = values + 3,
                                         .start_step = 81,
                                         .activation = activations[i]});
  }
}

static void rows_may_be_scattered_and_in_pieces(void) {
  static const int64_t segments[] = {40, 0, 13};
  int64_t rows[MAX_ROWS];
  for (int64_t row = 0; row < MAX_ROWS; row++) {
    rows[row] = row * row * 5 % 211;
  }
  check_every_size((fer_panel_product){
      .depth = DEPTH, .row_offsets = rows, .segment_offsets = segments, .segments = 3, .alpha = 1});
}

int main(void) {
  for (size_t i = 0; i < FER_COUNT_OF(values); i++) {
    values[i] = (float)((int)(i * 7919 % 17) - 8);
  }
  RUN(every_tile_multiplies);
  RUN(no_depth_leaves_the_bias);
  RUN(every_tile_is_finished);
  RUN(rows_may_be_scattered_and_in_pieces);
  return 0;
}
