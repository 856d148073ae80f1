/* Optimisers, which gather the core's settings. A setter that fails leaves them as they were. */
#include <inttypes.h>
#include <math.h>

#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/options.h"
#include "core/optimize/optimize.h"

_Static_assert(FER_WEIGHTS_UNCHANGED == FER_STORE_AS_IS && FER_WEIGHTS_FP16 == FER_STORE_FLOAT16 &&
                   FER_WEIGHTS_INT8 == FER_STORE_INT8 && FER_WEIGHTS_INT4 == FER_STORE_INT4,
               "the public formats are the core's");

struct fer_optimizer {
  fer_object object;
  fer_model* model;
  fer_options* options;
  fer_shapes* shapes;
  fer_optimize_settings settings;
  fer_arena arena; /* of the result */
  fer_optimize_result result;
  fer_value* inputs[];
};

static void destroy_optimizer(void* self) {
  fer_optimizer* optimizer = self;
  for (int index = 0; index < optimizer->model->document.input_count; index++) {
    fer_release(optimizer->inputs[index]);
  }
  fer_arena_clear(&optimizer->arena);
  fer_release(optimizer->shapes);
  fer_release(optimizer->options);
  fer_release(optimizer->model);
  fer_free(optimizer);
}

fer_status fer_api_optimizer_create(fer_model* model, fer_options* options,
                                    fer_optimizer** out_optimizer) {
  fer_optimizer* optimizer = NULL;
  const size_t inputs_size = (size_t)model->document.input_count * sizeof(fer_value*);
  FER_TRY(
      fer_allocate(model->pool, sizeof *optimizer + inputs_size, FER_FOR_GRAPH, (void*)&optimizer));
  fer_object_init(&optimizer->object, destroy_optimizer);
  optimizer->model = fer_retain(model);
  optimizer->options = fer_retain(options);
  optimizer->settings = (fer_optimize_settings){.inputs = optimizer->inputs, .max_error = INFINITY};
  optimizer->arena = fer_arena_make(model->pool, FER_FOR_GRAPH);
  *out_optimizer = optimizer;
  return FER_OK;
}

fer_status fer_api_optimizer_fix_shape(fer_optimizer* optimizer, const char* name,
                                       const int64_t* shape, uint64_t shape_count) {
  FER_TRY(optimizer->shapes == NULL ? fer_api_shapes_create(&optimizer->shapes) : FER_OK);
  return fer_api_shapes_set(optimizer->shapes, name, shape, shape_count);
}

fer_status fer_api_optimizer_set_fp16(fer_optimizer* optimizer, int32_t enabled) {
  optimizer->settings.float16 = enabled != 0;
  return FER_OK;
}

fer_status fer_api_optimizer_set_weights(fer_optimizer* optimizer, fer_weight_format format,
                                         uint64_t block_size) {
  enum { BLOCK_MULTIPLE = 16, LARGEST_BLOCK = 1 << 20 };
  if (format != FER_WEIGHTS_UNCHANGED && format != FER_WEIGHTS_INT8 && format != FER_WEIGHTS_INT4) {
    return fer_fail(FER_INVALID_ARGUMENT, "weights can be int8, int4 or unchanged, not format %d",
                    format);
  }
  if (block_size % BLOCK_MULTIPLE != 0 || block_size > LARGEST_BLOCK) {
    return fer_fail(
        FER_INVALID_ARGUMENT,
        "the block size must be a multiple of %d up to %d, or 0 for whole channels, not "
        "%" PRIu64,
        BLOCK_MULTIPLE, LARGEST_BLOCK, block_size);
  }
  if (format == FER_WEIGHTS_UNCHANGED && block_size != 0) {
    return fer_fail(FER_INVALID_ARGUMENT, "a block size needs int8 or int4 weights");
  }
  optimizer->settings.weights = (fer_storage_format)format;
  optimizer->settings.block_size = (int64_t)block_size;
  return FER_OK;
}

fer_status fer_api_optimizer_set_max_error(fer_optimizer* optimizer, double max_error) {
  if (!(max_error >= 0)) {
    return fer_fail(FER_INVALID_ARGUMENT, "the bound on the error must be 0 or more, not %g",
                    max_error);
  }
  optimizer->settings.max_error = max_error;
  return FER_OK;
}

fer_status fer_api_optimizer_set_external_data(fer_optimizer* optimizer, int32_t enabled) {
  optimizer->settings.external_data = enabled != 0;
  return FER_OK;
}

fer_status fer_api_optimizer_set_comparison(fer_optimizer* optimizer, int32_t enabled,
                                            uint64_t seed) {
  optimizer->settings.skips_comparison = enabled == 0;
  optimizer->settings.seed = seed;
  return FER_OK;
}

fer_status fer_api_optimizer_set_input(fer_optimizer* optimizer, uint64_t index, fer_value* value) {
  const fer_document* document = &optimizer->model->document;
  FER_TRY(fer_entry_check_index("input", index, (uint64_t)document->input_count));
  const fer_type type = fer_value_type(value);
  FER_TRY(fer_port_check(&document->inputs[index], "input", &type));
  const fer_tensor* tensor = fer_as_tensor(value);
  if (tensor != NULL && fer_tensor_device(tensor) != NULL) {
    return fer_fail(FER_INVALID_INPUT, "input \"%.200s\" is on a GPU; give a copy on the CPU",
                    document->inputs[index].name);
  }
  fer_value* copy = NULL;
  FER_TRY(fer_value_new_copy(optimizer->model->pool, FER_FOR_TENSORS, value, &copy));
  fer_release(optimizer->inputs[index]);
  optimizer->inputs[index] = copy;
  return FER_OK;
}

fer_status fer_api_optimizer_set_progress(fer_optimizer* optimizer, fer_progress_callback progress,
                                          void* context) {
  optimizer->settings.progress = progress;
  optimizer->settings.progress_context = context;
  return FER_OK;
}

fer_status fer_api_optimizer_write(fer_optimizer* optimizer, const char* path,
                                   fer_optimization_info* out_info) {
  fer_optimize_settings settings = optimizer->settings;
  settings.config = fer_options_config(optimizer->options);
  if (optimizer->shapes != NULL) {
    settings.shapes = optimizer->shapes->entries;
    settings.shape_count = optimizer->shapes->count;
  }
  fer_optimize_result result;
  optimizer->result = (fer_optimize_result){0};
  fer_arena_clear(&optimizer->arena);
  FER_TRY(fer_optimize(optimizer->model, &settings, path, &optimizer->arena, &result));
  optimizer->result = result;
  *out_info = (fer_optimization_info){
      .source_size = result.before.size,
      .size = result.after.size,
      .source_node_count = result.before.node_count,
      .node_count = result.after.node_count,
      .source_memory = result.before.memory,
      .memory = result.after.memory,
      .weight_count = result.weight_count,
      .error = result.difference.error,
      .largest_difference = result.difference.largest,
      .cosine = result.difference.cosine,
      .not_compared = result.not_compared,
      .data_path = result.data_path,
      .opset = result.opset,
  };
  return FER_OK;
}

fer_status fer_api_optimizer_get_weight(fer_optimizer* optimizer, uint64_t index,
                                        fer_weight_info* out_info) {
  FER_TRY(fer_entry_check_index("weight", index, optimizer->result.weight_count));
  const fer_stored_weight* weight = &optimizer->result.weights[index];
  out_info->layer = weight->layer;
  out_info->format = (fer_weight_format)weight->format;
  out_info->raised = weight->is_raised;
  return FER_OK;
}
