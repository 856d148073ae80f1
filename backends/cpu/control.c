/* If, Loop, Scan and SequenceMap. */
#include "core/ops/control.h"

#include "backends/cpu/families.h"
#include "backends/cpu/slices.h"
#include "core/graph/convert.h"

/* All that a kernel holds while it calls one subgraph. Each value is owned, or NULL. */
typedef struct frame {
  fer_call* call;
  const fer_graph* graph;
  fer_value** arguments;
  fer_value** results;
  fer_stack* stacks;        /* one for each result */
  fer_sequence** sequences; /* likewise */
} frame;

static void release_all(fer_value** values, int count) {
  for (int i = 0; i < count; i++) {
    fer_release(values[i]);
    values[i] = NULL;
  }
}

static void replace(fer_value** slot, fer_value* owned) {
  fer_release(*slot);
  *slot = owned;
}

static fer_status open_frame(frame* frame, fer_arena* arena) {
  const int results = frame->graph->output_count;
  FER_TRY(fer_arena_new(arena, frame->graph->input_count, &frame->arguments));
  FER_TRY(fer_arena_new(arena, results, &frame->results));
  FER_TRY(fer_arena_new(arena, results, &frame->stacks));
  return fer_arena_new(arena, results, &frame->sequences);
}

static fer_status run_in_frame(fer_call* call, const fer_graph* graph, fer_status (*run)(frame*)) {
  fer_arena arena = fer_arena_make(fer_call_pool(call), FER_FOR_SCRATCH);
  frame frame = {.call = call, .graph = graph};
  fer_status status = open_frame(&frame, &arena);
  if (status == FER_OK) {
    status = run(&frame);
    release_all(frame.arguments, graph->input_count);
    release_all(frame.results, graph->output_count);
    for (int i = 0; i < graph->output_count; i++) {
      fer_free(frame.stacks[i].data);
      fer_release(frame.sequences[i]);
    }
  }
  fer_arena_clear(&arena);
  return status;
}

static fer_status call_body(frame* frame) {
  release_all(frame->results, frame->graph->output_count);
  return fer_call_subgraph(frame->call, frame->graph, frame->arguments, frame->results);
}

/* Leaves `*out_value` as it is for NULL. */
static fer_status read_scalar(const fer_call* call, const fer_value* value, const char* what,
                              int64_t* out_value) {
  const fer_tensor* tensor = fer_as_tensor(value);
  if (tensor == NULL) {
    return FER_OK;
  }
  if (tensor->count != 1) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "%s must have one element, not shape %s",
                         what, fer_shape_text(&tensor->shape).chars);
  }
  *out_value = fer_load_integer(tensor->dtype, tensor->data, 0);
  return FER_OK;
}

/* NULL for an input that is omitted, or past the node's own. */
static fer_value* own_input(const fer_call* call, int index) {
  const bool present =
      index < fer_own_input_count(call->node) && fer_node_input(call->node, index) != NULL;
  return present ? call->inputs[index].value : NULL;
}

/* The shape of a result that was never computed. Where analysis left it open, the file may say. */
static fer_shape expected_shape(const fer_graph* body, int index) {
  fer_shape shape = fer_result_type(body, index)->shape;
  if (body->declared_shapes == NULL) {
    return shape;
  }
  const fer_shape* declared = &body->declared_shapes[index];
  for (int axis = 0; axis < shape.rank && shape.rank == declared->rank; axis++) {
    shape.dims[axis] = fer_dims_merge(declared->dims[axis], shape.dims[axis]);
  }
  return shape.rank == FER_RANK_UNKNOWN ? *declared : shape;
}

/* Makes output `index` of its stack, which holds the body's output `result`. */
static fer_status output_stack(frame* frame, int index, int result, const fer_shape* counts,
                               int64_t axis) {
  const fer_shape shape = expected_shape(frame->graph, result);
  return fer_stack_output(frame->call, &frame->stacks[index], index, &shape, counts, axis);
}

/* ---- If ---- */

static fer_status run_branch(frame* frame) {
  FER_TRY(call_body(frame));
  for (int i = 0; i < frame->call->output_count; i++) {
    FER_TRY(fer_call_set_output(frame->call, i, frame->results[i]));
  }
  return FER_OK;
}

static fer_status if_run(fer_call* call) {
  int64_t condition = 0;
  FER_TRY(read_scalar(call, own_input(call, 0), "the condition", &condition));
  const char* branch = condition != 0 ? "then_branch" : "else_branch";
  return run_in_frame(call, fer_node_subgraph(call->node, branch), run_branch);
}

/* ---- Loop ---- */

static fer_status set_counter(frame* frame, int index, int64_t value) {
  const fer_type* type = &frame->graph->inputs[index]->fact.type;
  fer_tensor* tensor = NULL;
  FER_TRY(fer_tensor_new(fer_call_pool(frame->call), FER_FOR_ACTIVATIONS, type->dtype, &type->shape,
                         &tensor));
  fer_store_integer(type->dtype, tensor->data, 0, value);
  replace(&frame->arguments[index], &tensor->value);
  return FER_OK;
}

static fer_status loop_step(frame* frame, int64_t iteration, int64_t* out_proceed) {
  fer_call* call = frame->call;
  const int carried = fer_loop_carried_count(call->node);
  fer_value** values = frame->arguments + FER_LOOP_FIXED_INPUTS;
  FER_TRY(set_counter(frame, 0, iteration));
  FER_TRY(call_body(frame));
  for (int i = 0; i < carried; i++) {
    replace(&values[i], fer_retain(frame->results[i + 1]));
  }
  for (int i = carried; i < call->output_count; i++) {
    if (fer_node_output(call->node, i) != NULL) {
      FER_TRY(fer_stack_put(call, &frame->stacks[i], iteration, 0,
                            fer_as_tensor(frame->results[i + 1])));
    }
  }
  return read_scalar(call, frame->results[0], "the body's condition", out_proceed);
}

/* The body's condition ends the loop even if the node has none: exporters write `break` so. */
static fer_status run_loop(frame* frame) {
  fer_call* call = frame->call;
  int64_t limit = INT64_MAX;
  int64_t proceed = 1;
  FER_TRY(read_scalar(call, own_input(call, 0), "the trip count", &limit));
  FER_TRY(read_scalar(call, own_input(call, 1), "the condition", &proceed));
  FER_TRY(set_counter(frame, 1, 1));
  const int carried = fer_loop_carried_count(call->node);
  for (int i = FER_LOOP_FIXED_INPUTS; i < FER_LOOP_FIXED_INPUTS + carried; i++) {
    frame->arguments[i] = fer_retain(own_input(call, i));
  }
  int64_t iterations = 0;
  for (; iterations < limit && proceed != 0; iterations++) {
    FER_TRY(loop_step(frame, iterations, &proceed));
  }
  for (int i = 0; i < carried; i++) {
    FER_TRY(fer_call_set_output(call, i, frame->arguments[FER_LOOP_FIXED_INPUTS + i]));
  }
  for (int i = carried; i < call->output_count; i++) {
    FER_TRY(output_stack(frame, i, i + 1, &FER_SHAPE(iterations), 0));
  }
  return FER_OK;
}

static fer_status loop_run(fer_call* call) {
  return run_in_frame(call, fer_node_subgraph(call->node, "body"), run_loop);
}

/* ---- Scan ---- */

/* One pass along the scanned inputs. */
typedef struct sweep {
  int64_t batch_size; /* 1 unless the scan is batched */
  int64_t length;     /* of the scanned inputs */
  int64_t batch;
  int64_t steps; /* of this pass */
} sweep;

static fer_status scan_create(const fer_node* node, fer_arena* arena, void* state) {
  (void)arena;
  return fer_scan_read(node, state);
}

static fer_status measure_scan(const fer_call* call, const fer_scan* scan, sweep* sweep) {
  const fer_operand* values = call->inputs + scan->first_state;
  for (int i = 0; i < scan->input_count; i++) {
    const fer_shape* shape = &values[scan->state_count + i].shape;
    int axis = 0;
    FER_TRY(fer_scan_input_axis(call->node, scan, i, shape->rank, &axis));
    if (i > 0 && shape->dims[axis] != sweep->length) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "its scan inputs must have one length, not %lld and %lld",
                           (long long)sweep->length, (long long)shape->dims[axis]);
    }
    sweep->length = shape->dims[axis];
  }
  sweep->batch_size = scan->batched ? values[scan->state_count].shape.dims[0] : 1;
  for (int i = 0; scan->batched && i < fer_own_input_count(call->node); i++) {
    const fer_shape* shape = &call->inputs[i].shape;
    if (own_input(call, i) != NULL &&
        (shape->rank < 1 || shape->dims[0] != sweep->batch_size || (i == 0 && shape->rank != 1))) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "input %d has shape %s, but the batch size is %lld", i,
                           fer_shape_text(shape).chars, (long long)sweep->batch_size);
    }
  }
  return FER_OK;
}

static fer_status set_slice(frame* frame, int index, const fer_operand* source, int axis,
                            int64_t position) {
  const fer_shape shape = fer_shape_without_axis(&source->shape, axis);
  fer_value* slice = NULL;
  FER_TRY(fer_slice_new(fer_call_pool(frame->call), source, axis, position, 1, &shape, &slice));
  replace(&frame->arguments[index], slice);
  return FER_OK;
}

static fer_status set_scan_input(frame* frame, const sweep* sweep, int index, int64_t step) {
  const fer_scan* scan = frame->call->state;
  fer_operand source = frame->call->inputs[scan->first_state + scan->state_count + index];
  const bool reverse = fer_scan_setting(scan->input_directions, index) != 0;
  int64_t position = reverse ? sweep->steps - 1 - step : step;
  int axis = 0;
  if (scan->batched) {
    source.shape = fer_shape_without_axis(&source.shape, 0);
    source.shape.dims[0] *= sweep->batch_size;
    position += sweep->batch * sweep->length;
  } else {
    FER_TRY(fer_scan_input_axis(frame->call->node, scan, index, source.shape.rank, &axis));
  }
  return set_slice(frame, scan->state_count + index, &source, axis, position);
}

static fer_status scan_step(frame* frame, const sweep* sweep, int64_t step) {
  fer_call* call = frame->call;
  const fer_scan* scan = call->state;
  for (int i = 0; i < scan->input_count; i++) {
    FER_TRY(set_scan_input(frame, sweep, i, step));
  }
  FER_TRY(call_body(frame));
  for (int i = 0; i < scan->state_count; i++) {
    const fer_type before = fer_value_type(frame->arguments[i]);
    const fer_type after = fer_value_type(frame->results[i]);
    if (!fer_shapes_equal(&before.shape, &after.shape)) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "state %d must keep its shape, but went from %s to %s", i,
                           fer_type_text(&before).chars, fer_type_text(&after).chars);
    }
    replace(&frame->arguments[i], fer_retain(frame->results[i]));
  }
  for (int i = scan->state_count; i < call->output_count; i++) {
    const bool reverse = fer_scan_setting(scan->output_directions, i - scan->state_count) != 0;
    const int64_t position = reverse ? sweep->steps - 1 - step : step;
    FER_TRY(fer_stack_put(call, &frame->stacks[i], (sweep->batch * sweep->length) + position,
                          sweep->batch_size * sweep->length, fer_as_tensor(frame->results[i])));
  }
  return FER_OK;
}

static fer_status run_sweep(frame* frame, sweep* sweep) {
  fer_call* call = frame->call;
  const fer_scan* scan = call->state;
  FER_TRY(fer_call_check_cancelled(call));
  sweep->steps = sweep->length;
  if (scan->batched && own_input(call, 0) != NULL) {
    sweep->steps = fer_load_integer(FER_INT64, call->inputs[0].data, sweep->batch);
  }
  if (sweep->steps < 0 || sweep->steps > sweep->length) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "a sequence length must be from 0 to %lld, not %lld",
                         (long long)sweep->length, (long long)sweep->steps);
  }
  for (int i = 0; i < scan->state_count; i++) {
    if (scan->batched) {
      FER_TRY(set_slice(frame, i, &call->inputs[scan->first_state + i], 0, sweep->batch));
    } else {
      frame->arguments[i] = fer_retain(own_input(call, i));
    }
  }
  for (int64_t step = 0; step < sweep->steps; step++) {
    FER_TRY(scan_step(frame, sweep, step));
  }
  for (int i = 0; scan->batched && i < scan->state_count; i++) {
    FER_TRY(fer_stack_put(call, &frame->stacks[i], sweep->batch, sweep->batch_size,
                          fer_as_tensor(frame->arguments[i])));
  }
  return FER_OK;
}

static fer_status run_scan(frame* frame) {
  fer_call* call = frame->call;
  const fer_scan* scan = call->state;
  sweep sweep = {0};
  FER_TRY(measure_scan(call, scan, &sweep));
  for (; sweep.batch < sweep.batch_size; sweep.batch++) {
    FER_TRY(run_sweep(frame, &sweep));
  }
  for (int i = 0; i < scan->state_count; i++) {
    if (sweep.batch_size == 0) {
      FER_TRY(fer_call_set_output(call, i, own_input(call, scan->first_state + i)));
    } else if (scan->batched) {
      FER_TRY(output_stack(frame, i, i, &FER_SHAPE(sweep.batch_size), 0));
    } else {
      FER_TRY(fer_call_set_output(call, i, frame->arguments[i]));
    }
  }
  const fer_shape counts =
      scan->batched ? FER_SHAPE(sweep.batch_size, sweep.length) : FER_SHAPE(sweep.length);
  for (int i = scan->state_count; i < call->output_count; i++) {
    FER_TRY(output_stack(frame, i, i, &counts,
                         fer_scan_setting(scan->output_axes, i - scan->state_count)));
  }
  return FER_OK;
}

static fer_status scan_run(fer_call* call) {
  const fer_scan* scan = call->state;
  return run_in_frame(call, scan->body, run_scan);
}

/* ---- SequenceMap ---- */

static fer_status run_map(frame* frame) {
  fer_call* call = frame->call;
  const int input_count = fer_own_input_count(call->node);
  const size_t length = fer_as_sequence(own_input(call, 0))->count;
  for (int i = 1; i < input_count; i++) {
    const fer_sequence* sequence = fer_as_sequence(own_input(call, i));
    if (sequence != NULL && sequence->count != length) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "its sequences must have one length, not %zu and %zu", length,
                           sequence->count);
    }
  }
  for (int i = 0; i < call->output_count; i++) {
    FER_TRY(fer_sequence_new(fer_call_pool(call), FER_KIND_SEQUENCE,
                             fer_result_type(frame->graph, i)->dtype, length,
                             &frame->sequences[i]));
  }
  for (size_t position = 0; position < length; position++) {
    for (int i = 0; i < input_count; i++) {
      const fer_sequence* sequence = fer_as_sequence(own_input(call, i));
      fer_value* argument = sequence != NULL ? sequence->items[position] : own_input(call, i);
      replace(&frame->arguments[i], fer_retain(argument));
    }
    FER_TRY(call_body(frame));
    for (int i = 0; i < call->output_count; i++) {
      frame->sequences[i]->items[position] = fer_retain(frame->results[i]);
    }
  }
  for (int i = 0; i < call->output_count; i++) {
    FER_TRY(fer_call_set_output(call, i, &frame->sequences[i]->value));
  }
  return FER_OK;
}

static fer_status sequence_map_run(fer_call* call) {
  return run_in_frame(call, fer_node_subgraph(call->node, "body"), run_map);
}

const fer_kernel fer_cpu_control_kernels[] = {
    {.op = "If", .run = if_run},
    {.op = "Loop", .run = loop_run},
    {.op = "Scan", .state_size = sizeof(fer_scan), .create = scan_create, .run = scan_run},
    {.op = "SequenceMap", .run = sequence_map_run},
    {0},
};
