/* If, Loop, Scan and SequenceMap. Their shapes are set with their types, since they follow from
 * the subgraphs even where the rank of some input is unknown. */
#include "core/ops/control.h"

#include <string.h>

#include "core/ops/families.h"
#include "core/ops/rules.h"

fer_shape fer_shape_without_axis(const fer_shape* shape, int axis) {
  fer_shape result = *shape;
  result.rank--;
  memmove(&result.dims[axis], &result.dims[axis + 1],
          (size_t)(result.rank - axis) * sizeof(fer_dim));
  return result;
}

fer_status fer_shape_insert_axis(const fer_node* node, fer_shape* shape, int64_t axis,
                                 fer_dim dim) {
  if (shape->rank == FER_MAX_RANK) {
    return fer_node_fail(node, FER_INVALID_MODEL, "stacking %s would give more than %d dimensions",
                         fer_shape_text(shape).chars, FER_MAX_RANK);
  }
  int position = 0;
  FER_TRY(fer_resolve_axis(node, axis, shape->rank + 1, &position));
  memmove(&shape->dims[position + 1], &shape->dims[position],
          (size_t)(shape->rank - position) * sizeof(fer_dim));
  shape->dims[position] = dim;
  shape->rank++;
  return FER_OK;
}

/* ---- Common to all ---- */

static fer_type tensor_type(fer_dtype dtype, int rank) {
  return (fer_type){.dtype = dtype, .shape = fer_shape_of_rank(rank)};
}

static fer_type shapeless(const fer_type* type) {
  fer_type result = *type;
  result.shape = fer_shape_of_rank(FER_RANK_UNKNOWN);
  return result;
}

static bool is_tensor(const fer_type* type) {
  return type->kind == FER_KIND_TENSOR && !type->optional;
}

static void set_output_type(const fer_inference* inference, int index, const fer_type* type) {
  if (index < inference->node->output_count) {
    inference->outputs[index] = *type;
  }
}

static fer_status require_present(const fer_inference* inference, int begin) {
  for (int i = begin; i < fer_own_input_count(inference->node); i++) {
    if (fer_input(inference, i) == NULL) {
      return fer_reject(inference, "input %d is required", i);
    }
  }
  return FER_OK;
}

static fer_status require_arity(const fer_inference* inference, const fer_graph* subgraph,
                                int input_count, int least_output_count) {
  const int own_inputs = subgraph->input_count - inference->node->capture_count;
  if (own_inputs != input_count) {
    return fer_reject(inference, "its subgraph must have %d inputs, not %d", input_count,
                      own_inputs);
  }
  if (subgraph->output_count < least_output_count) {
    return fer_reject(inference, "its subgraph must have at least %d outputs, not %d",
                      least_output_count, subgraph->output_count);
  }
  for (int i = 0; i < subgraph->output_count; i++) {
    if (subgraph->outputs[i].edge == NULL) {
      return fer_reject(inference, "output %d of its subgraph has no value", i);
    }
  }
  return FER_OK;
}

/* The type of a value that is either `a` or `b`. A symbol that both have cannot be a subgraph's
 * own, as long as they come from different graphs. */
static fer_status either_type(const fer_inference* inference, int index, const fer_type* a,
                              const fer_type* b, fer_type* out_type) {
  fer_type type = *a;
  type.optional = b->optional;
  if (!fer_types_match(&type, b)) {
    return fer_reject(inference, "output %d cannot be both %s and %s", index,
                      fer_type_text(a).chars, fer_type_text(b).chars);
  }
  type.optional = a->optional || b->optional;
  if (a->shape.rank != b->shape.rank) {
    type.shape.rank = FER_RANK_UNKNOWN;
  }
  for (int axis = 0; axis < type.shape.rank; axis++) {
    if (a->shape.dims[axis] != b->shape.dims[axis]) {
      type.shape.dims[axis] = FER_DIM_UNKNOWN;
    }
  }
  *out_type = type;
  return FER_OK;
}

/* The type of a body's results stacked along a new `axis`. Their symbols may be the body's own,
 * which mean nothing outside it, and have no value at all if it never runs. */
static fer_status stacked_type(const fer_inference* inference, const fer_type* slice, int64_t axis,
                               fer_dim length, fer_type* out_type) {
  if (!is_tensor(slice)) {
    return fer_reject(inference, "a scan output must be a tensor, not %s",
                      fer_type_text(slice).chars);
  }
  *out_type = *slice;
  if (slice->shape.rank == FER_RANK_UNKNOWN) {
    return FER_OK;
  }
  for (int i = 0; i < slice->shape.rank; i++) {
    if (!fer_dim_is_known(slice->shape.dims[i])) {
      out_type->shape.dims[i] = FER_DIM_UNKNOWN;
    }
  }
  return fer_shape_insert_axis(inference->node, &out_type->shape, axis, length);
}

/* ---- If ---- */

static fer_status if_enter(const fer_inference* inference, fer_graph* branch) {
  return require_arity(inference, branch, 0, inference->node->output_count);
}

static fer_status if_types(const fer_inference* inference) {
  const fer_graph* then_branch = fer_node_subgraph(inference->node, "then_branch");
  const fer_graph* else_branch = fer_node_subgraph(inference->node, "else_branch");
  for (int i = 0; i < inference->node->output_count; i++) {
    FER_TRY(either_type(inference, i, fer_result_type(then_branch, i),
                        fer_result_type(else_branch, i), &inference->outputs[i]));
  }
  return FER_OK;
}

/* ---- Loop ---- */

/* The iteration number and the condition are scalars, unless the body declares them as [1]. */
static void set_counter_type(fer_edge* edge, fer_dtype dtype) {
  const bool is_vector = fer_edge_shape(edge)->rank == 1;
  edge->fact.type = tensor_type(dtype, 0);
  if (is_vector) {
    edge->fact.type.shape = FER_SHAPE(1);
  }
}

static fer_status loop_enter(const fer_inference* inference, fer_graph* body) {
  const int carried = fer_loop_carried_count(inference->node);
  const int outputs = inference->node->output_count;
  FER_TRY(require_present(inference, FER_LOOP_FIXED_INPUTS));
  FER_TRY(require_arity(inference, body, FER_LOOP_FIXED_INPUTS + carried,
                        1 + (carried > outputs ? carried : outputs)));
  set_counter_type(body->inputs[0], FER_INT64);
  set_counter_type(body->inputs[1], FER_BOOL);
  /* Any iteration may change the shape of a carried value, even its rank. */
  for (int i = FER_LOOP_FIXED_INPUTS; i < FER_LOOP_FIXED_INPUTS + carried; i++) {
    fer_type* type = &body->inputs[i]->fact.type;
    const bool declared_optional = type->optional;
    *type = shapeless(&inference->inputs[i]->type);
    type->optional = type->optional || declared_optional;
  }
  return FER_OK;
}

static fer_status loop_types(const fer_inference* inference) {
  const fer_graph* body = fer_node_subgraph(inference->node, "body");
  const fer_type* condition = fer_result_type(body, 0);
  if (!is_tensor(condition) || condition->dtype != FER_BOOL) {
    return fer_reject(inference, "the body's first output must be a bool, not %s",
                      fer_type_text(condition).chars);
  }
  const int carried = fer_loop_carried_count(inference->node);
  for (int i = 0; i + 1 < body->output_count; i++) {
    const fer_type* result = fer_result_type(body, i + 1);
    fer_type type;
    if (i < carried) {
      const fer_type* initial = &inference->inputs[FER_LOOP_FIXED_INPUTS + i]->type;
      FER_TRY(either_type(inference, i, initial, result, &type));
      type.optional = result->optional;
    } else {
      FER_TRY(stacked_type(inference, result, 0, FER_DIM_UNKNOWN, &type));
    }
    set_output_type(inference, i, &type);
  }
  return FER_OK;
}

/* ---- Scan ---- */

static fer_status read_scan_list(const fer_node* node, const char* name, int count,
                                 fer_integers* out_list) {
  *out_list = fer_node_integers(node, name);
  if (out_list->count != 0 && out_list->count != (size_t)count) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s must have %d items, not %zu", name, count,
                         out_list->count);
  }
  return FER_OK;
}

static fer_status read_directions(const fer_node* node, const char* name, int count,
                                  fer_integers* out_list) {
  FER_TRY(read_scan_list(node, name, count, out_list));
  for (size_t i = 0; i < out_list->count; i++) {
    if (out_list->items[i] != 0 && out_list->items[i] != 1) {
      return fer_node_fail(node, FER_INVALID_MODEL, "each of %s must be 0 or 1, not %lld", name,
                           (long long)out_list->items[i]);
    }
  }
  return FER_OK;
}

fer_status fer_scan_read(const fer_node* node, fer_scan* out_scan) {
  fer_scan scan = {.body = fer_node_subgraph(node, "body"),
                   .batched = fer_node_integer(node, "batched", 0) != 0};
  scan.first_state = scan.batched ? 1 : 0;
  const int values = fer_own_input_count(node) - scan.first_state;
  const int64_t scanned = fer_node_integer(node, "num_scan_inputs", 0);
  if (scanned < 1 || scanned > values) {
    return fer_node_fail(node, FER_INVALID_MODEL, "num_scan_inputs must be from 1 to %d, not %lld",
                         values, (long long)scanned);
  }
  scan.input_count = (int)scanned;
  scan.state_count = values - scan.input_count;
  scan.output_count = scan.body->output_count - scan.state_count;
  if (scan.output_count < 0) {
    return fer_node_fail(node, FER_INVALID_MODEL, "it has %d states, but its body has %d outputs",
                         scan.state_count, scan.body->output_count);
  }
  FER_TRY(read_directions(node, scan.batched ? "directions" : "scan_input_directions",
                          scan.input_count, &scan.input_directions));
  if (!scan.batched) {
    FER_TRY(read_scan_list(node, "scan_input_axes", scan.input_count, &scan.input_axes));
    FER_TRY(read_scan_list(node, "scan_output_axes", scan.output_count, &scan.output_axes));
    FER_TRY(read_directions(node, "scan_output_directions", scan.output_count,
                            &scan.output_directions));
  }
  *out_scan = scan;
  return FER_OK;
}

fer_status fer_scan_input_axis(const fer_node* node, const fer_scan* scan, int index, int rank,
                               int* out_axis) {
  const int64_t axis = scan->batched ? 1 : fer_scan_setting(scan->input_axes, index);
  return fer_resolve_axis(node, axis, rank, out_axis);
}

static fer_status scan_upgrade(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_set_integer(&builder, node, "batched", node->opset < 9);
  return builder.status;
}

/* A state keeps its shape, as the operator requires and the kernel checks. */
static fer_status scan_enter(const fer_inference* inference, fer_graph* body) {
  fer_scan scan;
  FER_TRY(fer_scan_read(inference->node, &scan));
  FER_TRY(require_present(inference, scan.first_state));
  const int values = scan.state_count + scan.input_count;
  FER_TRY(require_arity(inference, body, values, inference->node->output_count));
  for (int i = 0; i < values; i++) {
    fer_type type = inference->inputs[scan.first_state + i]->type;
    int axis = 0;
    if (type.shape.rank != FER_RANK_UNKNOWN && i >= scan.state_count) {
      FER_TRY(fer_scan_input_axis(inference->node, &scan, i - scan.state_count, type.shape.rank,
                                  &axis));
      type.shape = fer_shape_without_axis(&type.shape, axis);
    }
    if (type.shape.rank != FER_RANK_UNKNOWN && scan.batched) {
      FER_TRY(fer_resolve_axis(inference->node, 0, type.shape.rank, &axis));
      type.shape = fer_shape_without_axis(&type.shape, 0);
    }
    body->inputs[i]->fact.type = type;
  }
  return FER_OK;
}

static fer_status scan_types(const fer_inference* inference) {
  const fer_node* node = inference->node;
  fer_scan scan;
  FER_TRY(fer_scan_read(node, &scan));
  if (scan.batched && fer_input(inference, 0) != NULL &&
      fer_input_dtype(inference, 0) != FER_INT64) {
    return fer_reject(inference, "sequence_lens must be int64, not %s",
                      fer_dtype_name(fer_input_dtype(inference, 0)));
  }
  for (int i = 0; i < scan.state_count; i++) {
    const fer_type* initial = &inference->inputs[scan.first_state + i]->type;
    fer_type either;
    FER_TRY(either_type(inference, i, initial, fer_result_type(scan.body, i), &either));
    set_output_type(inference, i, initial);
  }
  const fer_shape* scanned = fer_input_shape(inference, scan.first_state + scan.state_count);
  fer_dim length = FER_DIM_UNKNOWN;
  if (scanned->rank != FER_RANK_UNKNOWN) {
    int axis = 0;
    FER_TRY(fer_scan_input_axis(node, &scan, 0, scanned->rank, &axis));
    length = scanned->dims[axis];
  }
  for (int i = 0; i < scan.output_count; i++) {
    fer_type type;
    FER_TRY(stacked_type(inference, fer_result_type(scan.body, scan.state_count + i),
                         fer_scan_setting(scan.output_axes, i), length, &type));
    if (scan.batched && type.shape.rank != FER_RANK_UNKNOWN) {
      FER_TRY(fer_shape_insert_axis(node, &type.shape, 0, FER_DIM_UNKNOWN));
    }
    set_output_type(inference, scan.state_count + i, &type);
  }
  return FER_OK;
}

/* ---- SequenceMap ---- */

static fer_status sequence_map_enter(const fer_inference* inference, fer_graph* body) {
  const int count = fer_own_input_count(inference->node);
  FER_TRY(require_present(inference, 0));
  FER_TRY(require_arity(inference, body, count, inference->node->output_count));
  for (int i = 0; i < count; i++) {
    const fer_type* type = &inference->inputs[i]->type;
    if (type->kind == FER_KIND_SEQUENCE && !type->optional) {
      body->inputs[i]->fact.type = tensor_type(type->dtype, FER_RANK_UNKNOWN);
    } else if (is_tensor(type) && i > 0) {
      body->inputs[i]->fact.type = *type;
    } else {
      return fer_reject(inference, "input %d must be a sequence%s, not %s", i,
                        i > 0 ? " or a tensor" : "", fer_type_text(type).chars);
    }
  }
  return FER_OK;
}

static fer_status sequence_map_types(const fer_inference* inference) {
  const fer_graph* body = fer_node_subgraph(inference->node, "body");
  for (int i = 0; i < inference->node->output_count; i++) {
    const fer_type* result = fer_result_type(body, i);
    if (!is_tensor(result)) {
      return fer_reject(inference, "output %d of the body must be a tensor, not %s", i,
                        fer_type_text(result).chars);
    }
    inference->outputs[i] = shapeless(result);
    inference->outputs[i].kind = FER_KIND_SEQUENCE;
  }
  return FER_OK;
}

const fer_op fer_control_ops[] = {
    {.type = "If",
     .inputs = "bool",
     .outputs = "value...",
     .attributes = "then_branch:graph! else_branch:graph!",
     .flags = FER_OP_DYNAMIC,
     .enter = if_enter,
     .types = if_types},
    {.type = "Loop",
     .inputs = "int64? bool? value...",
     .outputs = "value...",
     .attributes = "body:graph!",
     .flags = FER_OP_DYNAMIC,
     .enter = loop_enter,
     .types = loop_types},
    {.type = "Scan",
     .inputs = "tensor? tensor...",
     .outputs = "tensor...",
     .attributes = "body:graph! num_scan_inputs:int! scan_input_axes:ints scan_output_axes:ints "
                   "scan_input_directions:ints scan_output_directions:ints directions:ints "
                   "batched:int",
     .flags = FER_OP_DYNAMIC,
     .upgrade = scan_upgrade,
     .enter = scan_enter,
     .types = scan_types},
    {.type = "SequenceMap",
     .inputs = "value value...",
     .outputs = "value...",
     .attributes = "body:graph!",
     .flags = FER_OP_DYNAMIC,
     .enter = sequence_map_enter,
     .types = sequence_map_types},
    {0},
};
