/* Rewrites a model, shrinks its weights, checks the result against it, and writes it to a file. */
#ifndef FERRULE_CORE_OPTIMIZE_OPTIMIZE_H
#define FERRULE_CORE_OPTIMIZE_OPTIMIZE_H

#include "core/runtime/config.h"
#include "core/runtime/model.h"

/* From the most precise to the least. */
typedef enum fer_storage_format {
  FER_STORE_AS_IS,
  FER_STORE_FLOAT16,
  FER_STORE_INT8,
  FER_STORE_INT4,
  FER_STORE_FORMAT_COUNT,
} fer_storage_format;

typedef struct fer_optimize_settings {
  fer_config config; /* for its threads, pool and custom operators */

  /* Each names an input, or a dimension and its one size. */
  const fer_input_shape_entry* shapes;
  size_t shape_count;

  fer_storage_format weights; /* as they are, or one of the integer formats */
  int64_t block_size;         /* 0 for a scale for each channel */
  bool float16;
  bool external_data;

  bool skips_comparison;
  fer_value** inputs; /* a dense one for each of the model's; NULL for one that is seeded */
  uint64_t seed;
  double max_error; /* may be infinite */

  /* Optional. Returning true cancels. */
  int32_t (*progress)(void* context, const char* stage, uint64_t done, uint64_t total);
  void* progress_context;
} fer_optimize_settings;

/* How far some outputs are from others, each figure for the output where it is worst. */
typedef struct fer_difference {
  double error; /* the norm of the difference, over the norm of the expected values */
  double largest;
  double cosine;
} fer_difference;

typedef struct fer_model_figures {
  uint64_t size; /* of its files */
  uint64_t node_count;
  uint64_t memory; /* 0 if it is not known */
} fer_model_figures;

typedef struct fer_stored_weight {
  const char* layer;
  fer_storage_format format;
  bool is_raised; /* for the sake of `max_error` */
} fer_stored_weight;

typedef struct fer_optimize_result {
  fer_model_figures before;
  fer_model_figures after;
  int opset; /* 0 for ncnn */
  const char* data_path;
  const char* not_compared; /* the reason; empty if `difference` holds */
  fer_difference difference;
  fer_stored_weight* weights;
  size_t weight_count;
} fer_optimize_result;

/* Writes an ncnn model if `path` ends in ".param", and else ONNX. A failure leaves every file as it
 * was. The result lives in `arena`. */
fer_status fer_optimize(fer_model* model, const fer_optimize_settings* settings, const char* path,
                        fer_arena* arena, fer_optimize_result* out_result);

#endif
