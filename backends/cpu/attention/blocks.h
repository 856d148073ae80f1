/* Float32 attention in blocks of queries and keys. Only one block's scores exist at a time. */
#ifndef FERRULE_BACKENDS_CPU_ATTENTION_BLOCKS_H_
#define FERRULE_BACKENDS_CPU_ATTENTION_BLOCKS_H_

#include "core/ops/attention/fused.h"
#include "core/runtime/kernel.h"

/* What becomes of a row whose Softmax is NaN. */
typedef enum fer_blind_rows {
  FER_BLIND_ROWS_NAN,
  FER_BLIND_ROWS_ZERO_IF_HIDDEN, /* zeros if all its scores are minus infinity */
  FER_BLIND_ROWS_ZERO,
} fer_blind_rows;

/* A score is scaled, capped, filled by the condition, biased, and last hidden by its position. */
typedef struct fer_attention_job {
  fer_attention_geometry geometry;
  float scale;
  float softcap; /* 0 for none */
  float fill;
  bool inverted;
  int64_t left_window; /* as in fer_attention */
  int64_t right_window;
  int64_t first_position; /* of the queries among the keys, if there are no `key_lengths` */
  fer_blind_rows blind_rows;

  /* Set these before each run. The last three may be NULL. */
  const float* query;
  const float* key;
  const float* value;
  float* output;
  const float* bias;
  const uint8_t* condition;
  const int64_t* key_lengths; /* for each of the batch; the queries are then its last positions */

  /* Set by fer_attention_plan(). */
  bool is_shared; /* among threads */
  int64_t query_blocks;
  int64_t worker_floats;
  size_t scratch_offset;
  float* scratch;
} fer_attention_job;

FER_MUST_CHECK fer_status fer_attention_plan(fer_call* call, fer_attention_job* job);
void fer_attention_run(const fer_call* call, fer_attention_job* job);

#endif
