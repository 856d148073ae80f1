/* One of a recurrent layer's two products with its weights, which are floats or 8-bit integers. */
#ifndef FERRULE_BACKENDS_CPU_RECURRENT_PROJECTION_H_
#define FERRULE_BACKENDS_CPU_RECURRENT_PROJECTION_H_

#include "backends/cpu/quantised/gemm.h"
#include "core/ops/recurrent.h"

typedef struct fer_projection {
  int64_t rows;
  int64_t depth;
  int64_t hidden;
  int gate_count;
  int directions;
  int scale_input;   /* 0 for floats */
  fer_strips floats; /* a matrix for each direction and gate */
  fer_integer_gemm integers;
  size_t scratch_offset; /* of the integers, for each direction */
  size_t direction_bytes;
  size_t bytes_size;
} fer_projection;

/* During reshape, for W or R. */
FER_MUST_CHECK fer_status fer_projection_prepare(fer_call* call, const fer_recurrent* settings,
                                                 int input, const fer_recurrent_sizes* sizes,
                                                 fer_projection* out_projection);

/* Once in each run, before fer_project(). */
void fer_projection_update(const fer_call* call, fer_projection* projection);

/* Rows of sums, gate after gate. A stride of 0 repeats one row. */
typedef struct fer_gate_rows {
  float* data;
  int64_t stride;
} fer_gate_rows;

/* output = start + input x the weights of `gate_count` gates from `first_gate` on. `start` may be
 * `output`, or have no data. Integer weights take all gates at once, and a dense `output` that is
 * not `start`. */
typedef struct fer_projecting {
  int direction;
  int first_gate;
  int gate_count;
  const float* input;
  fer_gate_rows start;
  fer_gate_rows output;
} fer_projecting;

/* Different directions may be projected at once. */
void fer_project(const fer_call* call, const fer_projection* projection,
                 const fer_projecting* request);

#endif
