#include "backends/cpu/peak.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/simd/peak.h"
#include "core/base/platform.h"

enum {
  TRIALS = 4,
  ROUNDS = 1 << 20,
  PIECE_FLOATS = 1 << 18,
  PIECES = 256, /* together, more than most caches hold */
};

static void compute(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  (void)worker;
  ((float*)context)[index] = FER_SIMD_SELECT(fer_peak_loops)->multiply_and_add(ROUNDS, 0.5f);
}

static void fill_piece(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  (void)worker;
  memset((float*)context + (index * PIECE_FLOATS), 0, PIECE_FLOATS * sizeof(float));
}

static void read_piece(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  (void)worker;
  float* piece = (float*)context + (index * PIECE_FLOATS);
  piece[0] = FER_SIMD_SELECT(fer_peak_loops)->read(piece, PIECE_FLOATS);
}

static double best_items_per_second(fer_threads* threads, int64_t count, fer_task task,
                                    float* memory) {
  double best = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    const int64_t start = fer_now();
    fer_threads_each(threads, count, task, memory);
    best = fmax(best, 1e9 * (double)count / (double)(fer_now() - start + 1));
  }
  return best;
}

fer_status fer_cpu_measure_peak(fer_pool* pool, fer_threads* threads, double* out_operations,
                                double* out_bytes) {
  float* memory = NULL;
  FER_TRY(fer_allocate_dirty(pool, sizeof(float) * PIECES * PIECE_FLOATS, FER_FOR_SCRATCH,
                             (void*)&memory));
  fer_threads_each(threads, PIECES, fill_piece, memory);
  *out_bytes =
      best_items_per_second(threads, PIECES, read_piece, memory) * PIECE_FLOATS * sizeof(float);
  *out_operations = best_items_per_second(threads, fer_threads_count(threads), compute, memory) *
                    ROUNDS * FER_SIMD_SELECT(fer_peak_loops)->operations_per_round;
  fer_free(memory);
  return FER_OK;
}
