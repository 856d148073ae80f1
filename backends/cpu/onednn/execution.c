#include "backends/cpu/onednn/execution.h"

#include <string.h>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/onednn/weights.h"
#include "backends/cpu/simd/activate.h"

/* Below this many operations, waking a second thread costs more than it saves. */
#define SMALLEST_SHARED_OPERATIONS 2e5

typedef struct binding {
  fer_call* call;
  fer_onednn_execution* execution;
  fer_threads* threads;
} binding;

bool fer_onednn_takes_sizes(const fer_call* call) {
  const fer_operand* operands[] = {&call->inputs[0], &call->inputs[FER_WEIGHTS_INPUT],
                                   &call->outputs[0]};
  for (size_t i = 0; i < FER_COUNT_OF(operands); i++) {
    if (operands[i]->count == 0 || fer_operand_bytes(operands[i]) > INT32_MAX) {
      return false;
    }
  }
  return true;
}

static void release_execution(void* argument) {
  const fer_onednn_execution* execution = argument;
  for (int i = 0; i < execution->argument_count; i++) {
    dnnl_memory_destroy(execution->arguments[i].memory);
  }
  dnnl_stream_destroy(execution->stream);
}

static dnnl_status_t add_argument(fer_onednn_execution* execution, int argument,
                                  const_dnnl_memory_desc_t layout) {
  dnnl_exec_arg_t* added = &execution->arguments[execution->argument_count++];
  added->arg = argument;
  return dnnl_memory_create(&added->memory, layout, fer_onednn_engine(), DNNL_MEMORY_NONE);
}

static dnnl_status_t add_scale(fer_onednn_execution* execution) {
  dnnl_memory_desc_t layout = NULL;
  dnnl_status_t status = fer_onednn_layout_new(&(fer_onednn_tensor){1, {1}, {1}, false}, &layout);
  if (status == dnnl_success) {
    status = add_argument(execution, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, layout);
  }
  dnnl_memory_desc_destroy(layout);
  return status;
}

static dnnl_status_t make_arguments(void* context) {
  static const int arguments[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST,
                                  DNNL_ARG_SCRATCHPAD};
  const binding* work = context;
  fer_onednn_execution* execution = work->execution;
  dnnl_status_t status =
      fer_onednn_stream_new(&execution->threadpool, work->threads, &execution->stream);
  for (size_t i = 0; i < FER_COUNT_OF(arguments) && status == dnnl_success; i++) {
    const_dnnl_memory_desc_t layout = fer_onednn_layout_of(execution->primitive, arguments[i]);
    if (dnnl_memory_desc_get_size(layout) > 0) {
      status = add_argument(execution, arguments[i], layout);
    }
  }
  return status == dnnl_success && execution->scale != 1 ? add_scale(execution) : status;
}

fer_status fer_onednn_prepare(fer_call* call, fer_onednn_problem* problem, float scale,
                              fer_onednn_execution* execution) {
  binding work = {call, execution,
                  call->operations >= SMALLEST_SHARED_OPERATIONS ? call->threads : NULL};
  problem->threads = fer_threads_count(work.threads);
  problem->source.is_bfloat16 = call->inputs[0].dtype == FER_BFLOAT16;
  problem->result.is_bfloat16 = call->outputs[0].dtype == FER_BFLOAT16;
  problem->scales = scale != 1;
  problem->accumulates = fer_call_input(call, FER_RESIDUAL_INPUT) != NULL;
  execution->scale = scale;
  if (!fer_onednn_fuses(&problem->activation)) {
    execution->late_activation = problem->activation;
    problem->activation = (fer_activation){0};
  }
  if ((problem->source.is_bfloat16 && !problem->packs_weights) ||
      (problem->result.is_bfloat16 && execution->late_activation.kind != FER_ACTIVATION_NONE)) {
    return FER_OK;
  }
  FER_TRY(fer_onednn_compile(call, problem, &execution->primitive));
  if (execution->primitive == NULL) {
    return FER_OK;
  }
  if (problem->packs_weights) {
    FER_TRY(fer_onednn_pack_weights(call, &problem->weights,
                                    fer_onednn_layout_of(execution->primitive, DNNL_ARG_WEIGHTS),
                                    &execution->packed_weights));
  }
  const size_t scratch_size =
      dnnl_memory_desc_get_size(fer_onednn_layout_of(execution->primitive, DNNL_ARG_SCRATCHPAD));
  FER_TRY(fer_call_reserve_scratch(call, (int64_t)scratch_size, 1, &execution->scratch_offset));
  FER_TRY(fer_arena_defer(call->arena, release_execution, execution));
  return fer_onednn_check(call->node, "prepare", fer_onednn_guard(make_arguments, &work));
}

static void* address_of(const binding* work, int argument) {
  const fer_call* call = work->call;
  fer_onednn_execution* execution = work->execution;
  switch (argument) {
    case DNNL_ARG_SRC:
      return call->inputs[0].data;
    case DNNL_ARG_WEIGHTS:
      return execution->packed_weights != NULL ? (void*)execution->packed_weights
                                               : call->inputs[FER_WEIGHTS_INPUT].data;
    case DNNL_ARG_BIAS:
      return call->inputs[FER_BIAS_INPUT].data;
    case DNNL_ARG_DST:
      return call->outputs[0].data;
    case DNNL_ARG_SCRATCHPAD:
      return (char*)call->scratch + execution->scratch_offset;
    default:
      return &execution->scale;
  }
}

static dnnl_status_t execute(void* context) {
  const binding* work = context;
  const fer_onednn_execution* execution = work->execution;
  for (int i = 0; i < execution->argument_count; i++) {
    const dnnl_exec_arg_t* argument = &execution->arguments[i];
    const dnnl_status_t status =
        dnnl_memory_set_data_handle(argument->memory, address_of(work, argument->arg));
    if (status != dnnl_success) {
      return status;
    }
  }
  return dnnl_primitive_execute(execution->primitive, execution->stream, execution->argument_count,
                                execution->arguments);
}

static void copy_residual(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const size_t size = fer_dtype_size(call->outputs[0].dtype);
  memcpy((char*)call->outputs[0].data + (begin * size),
         (const char*)call->inputs[FER_RESIDUAL_INPUT].data + (begin * size), (end - begin) * size);
}

static void activate_results(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const binding* work = context;
  float* results = (float*)work->call->outputs[0].data + begin;
  FER_SIMD_SELECT(fer_activate)
      ->apply(&work->execution->late_activation, results, results, end - begin);
}

fer_status fer_onednn_execute(fer_call* call, fer_onednn_execution* execution) {
  const fer_operand* output = &call->outputs[0];
  const fer_operand* residual = fer_call_input(call, FER_RESIDUAL_INPUT);
  if (residual != NULL && residual->data != output->data) {
    fer_threads_split(call->threads, output->count, 1, copy_residual, call);
  }
  binding work = {.call = call, .execution = execution};
  FER_TRY(fer_onednn_check(call->node, "run", fer_onednn_guard(execute, &work)));
  if (execution->late_activation.kind != FER_ACTIVATION_NONE) {
    fer_threads_split(call->threads, output->count, 4, activate_results, &work);
  }
  return FER_OK;
}
