/* Makes ferrule.Attention of
 *
 *   MatMul(q, k) -> scale? -> Where? -> Add? -> Softmax -> Where(IsNaN, 0)? -> MatMul(v)
 *
 * All must be in one place, of float32 or half floats, and nothing else may read a step. The three
 * operands have rank 4, or all have rank 3, and no mask has more axes. Softmax is on the last axis,
 * and the Where has one constant number on its other side.
 *
 * Transposes around it are taken in if they leave the last axis alone, and so are a Mul or Div of q
 * or k by one constant number. */
#include <math.h>

#include "core/ops/attention/fused.h"
#include "core/ops/compose.h"
#include "core/ops/movement.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"

/* A tensor, and the order that would transpose it into what is meant. */
typedef struct operand {
  fer_edge* edge;
  int64_t order[FER_ATTENTION_RANK];
} operand;

typedef struct match {
  fer_node* softmax;
  fer_node* first;  /* q k */
  fer_node* second; /* weights v */
  int rank;
  fer_edge* bias;
  fer_edge* condition;
  double fill;
  bool inverted;
  bool guarded;
  float scale;
} match;

/* The producer of an edge that is read once, if it is in the match's place. */
static fer_node* private_producer(const match* self, const fer_edge* edge) {
  fer_node* producer = edge->producer;
  const bool joins = producer != NULL && producer->place == self->softmax->place;
  return joins && edge->use_count == 1 ? producer : NULL;
}

static fer_edge* skip_scales(match* self, fer_edge* edge) {
  for (;;) {
    fer_edge* scaled = fer_take_scale(private_producer(self, edge), &self->scale);
    if (scaled == NULL) {
      return edge;
    }
    edge = scaled;
  }
}

static fer_edge* skip_where(match* self, fer_edge* edge) {
  const fer_node* where = private_producer(self, edge);
  for (int side = 1; fer_node_is(where, "Where") && side <= 2; side++) {
    fer_edge* scores = fer_node_input(where, 3 - side);
    if (fer_is_scalar_for(fer_node_input(where, side), scores, &self->fill)) {
      self->condition = fer_node_input(where, 0);
      self->inverted = side == 1;
      return scores;
    }
  }
  return edge;
}

/* Changes nothing unless it matches. */
static bool match_scores(match* self, fer_edge* edge, fer_edge* bias) {
  match trial = *self;
  trial.bias = bias;
  trial.first = private_producer(&trial, skip_scales(&trial, skip_where(&trial, edge)));
  if (!fer_node_is(trial.first, "MatMul")) {
    return false;
  }
  *self = trial;
  return true;
}

static bool match_before(match* self) {
  fer_edge* scores = fer_node_input(self->softmax, 0);
  const fer_node* sum = private_producer(self, scores);
  if (!fer_node_is(sum, "Add")) {
    return match_scores(self, scores, NULL);
  }
  return match_scores(self, fer_node_input(sum, 0), fer_node_input(sum, 1)) ||
         match_scores(self, fer_node_input(sum, 1), fer_node_input(sum, 0));
}

/* Where(IsNaN(weights), 0, weights), if those two are all that read the weights. */
static fer_node* find_guard(const match* self, const fer_edge* weights) {
  if (weights->use_count != 2) {
    return NULL;
  }
  for (const fer_use* use = weights->uses; use != NULL; use = use->next) {
    fer_node* where = use->node;
    if (!fer_node_is(where, "Where") || where->place != self->softmax->place) {
      continue;
    }
    const fer_node* test = private_producer(self, fer_node_input(where, 0));
    double replacement = 1;
    if (fer_node_is(test, "IsNaN") && fer_node_input(test, 0) == weights &&
        fer_is_scalar_for(fer_node_input(where, 1), weights, &replacement) && replacement == 0) {
      return where;
    }
  }
  return NULL;
}

static bool match_after(match* self) {
  const fer_node* guard = find_guard(self, self->softmax->outputs[0]);
  const fer_node* weights = guard != NULL ? guard : self->softmax;
  self->guarded = guard != NULL;
  self->second = fer_joinable_reader(weights);
  return fer_node_is(self->second, "MatMul") &&
         fer_node_input(self->second, 0) == weights->outputs[0];
}

static bool has_rank(const fer_node* node, int index, int rank) {
  return fer_edge_shape(fer_node_input(node, index))->rank == rank;
}

static bool matches(match* self) {
  const fer_edge* weights = self->softmax->outputs[0];
  self->rank = fer_edge_shape(weights)->rank;
  const int64_t axis = fer_node_integer(self->softmax, "axis", -1);
  return (self->rank == 3 || self->rank == 4) && (axis == -1 || axis == self->rank - 1) &&
         fer_dtype_in(fer_edge_dtype(weights), FER_ONLY(FER_FLOAT32) | FER_HALVES) &&
         match_before(self) && match_after(self) && has_rank(self->first, 0, self->rank) &&
         has_rank(self->first, 1, self->rank) && has_rank(self->second, 1, self->rank);
}

static bool read_order(const fer_node* transpose, int rank, fer_axis_list* out_order) {
  return fer_node_is(transpose, "Transpose") && has_rank(transpose, 0, rank) &&
         fer_transpose_order(transpose, rank, out_order) == FER_OK;
}

/* Some exporters swap the last two axes of k with the first two folded into one. Returns k. */
static fer_edge* skip_folded_swap(const match* self, const fer_edge* edge) {
  const fer_node* unfold = fer_joinable_producer(self->first, edge, "Reshape");
  const fer_node* swap =
      unfold != NULL ? fer_joinable_producer(unfold, fer_node_input(unfold, 0), "Transpose") : NULL;
  if (swap == NULL || !fer_transposes_as(swap, (int64_t[]){0, 2, 1}, 3)) {
    return NULL;
  }
  const fer_node* fold = fer_joinable_producer(swap, fer_node_input(swap, 0), "Reshape");
  if (fold == NULL || !has_rank(fold, 0, 4) || !has_rank(swap, 0, 3)) {
    return NULL;
  }
  const fer_dim* key = fer_edge_shape(fer_node_input(fold, 0))->dims;
  const fer_dim* folded = fer_edge_shape(fold->outputs[0])->dims;
  const bool swaps =
      fer_dims_equal(folded[1], key[2]) && fer_dims_equal(folded[2], key[3]) &&
      fer_shapes_equal(fer_edge_shape(edge), &FER_SHAPE(key[0], key[1], key[3], key[2]));
  return swaps ? fer_node_input(fold, 0) : NULL;
}

/* Moves an operand of rank 4 up past one Transpose. */
static bool skip_transpose(const match* self, operand* current) {
  const fer_node* transpose = fer_joinable_producer(self->first, current->edge, "Transpose");
  fer_edge* source = skip_folded_swap(self, current->edge);
  fer_axis_list order = {.items = {0, 1, 3, 2}};
  if (source == NULL && read_order(transpose, FER_ATTENTION_RANK, &order)) {
    source = fer_node_input(transpose, 0);
  }
  if (source == NULL || order.items[current->order[3]] != 3) {
    return false;
  }
  current->edge = source;
  for (int axis = 0; axis < FER_ATTENTION_RANK; axis++) {
    current->order[axis] = order.items[current->order[axis]];
  }
  return true;
}

/* Takes in the scale before a Reshape that only this attention reads. */
static void unscale_reshape(match* self, const fer_edge* edge) {
  fer_node* reshape = private_producer(self, edge);
  if (fer_node_is(reshape, "Reshape")) {
    fer_use_set(&reshape->inputs[0], skip_scales(self, fer_node_input(reshape, 0)));
  }
}

static operand take_split_operand(match* self, fer_builder* builder, operand current, bool scales) {
  do {
    current.edge = scales ? skip_scales(self, current.edge) : current.edge;
    scales = scales && current.edge->use_count == 1;
  } while (skip_transpose(self, &current));
  if (scales) {
    unscale_reshape(self, current.edge);
  }
  if (current.order[3] == 3) {
    return current;
  }
  return (operand){fer_build_transpose(builder, current.edge, current.order, FER_ATTENTION_RANK),
                   {0, 1, 2, 3}};
}

static fer_edge* with_head_axis(fer_builder* builder, fer_edge* edge) {
  return fer_build(builder, "Unsqueeze", edge, fer_build_list(builder, 1));
}

static operand take_operand(match* self, fer_builder* builder, int index) {
  const bool is_key = index == FER_ATTENTION_KEY;
  const bool scales = index != FER_ATTENTION_VALUE;
  fer_edge* edge = scales ? fer_node_input(self->first, index) : fer_node_input(self->second, 1);
  if (self->rank == 4) {
    const operand whole = {edge, {0, 1, is_key ? 3 : 2, is_key ? 2 : 3}};
    return take_split_operand(self, builder, whole, scales);
  }
  edge = scales ? skip_scales(self, edge) : edge;
  edge = is_key ? fer_compose_permute(builder, edge, 0, 2, 1) : edge;
  return (operand){with_head_axis(builder, edge), {0, 1, 2, 3}};
}

static fer_edge* take_mask(const match* self, fer_builder* builder, fer_edge* mask) {
  const bool lacks_heads = mask != NULL && self->rank == 3 && fer_edge_shape(mask)->rank == 3;
  return lacks_heads ? with_head_axis(builder, mask) : mask;
}

static fer_status fuse(match* self) {
  fer_node* after = fer_joinable_reader(self->second);
  fer_axis_list order;
  const bool transposes = read_order(after, FER_ATTENTION_RANK, &order) && order.items[3] == 3;
  fer_builder builder = fer_builder_before(transposes ? after : self->second);
  operand operands[3];
  for (int index = 0; index < 3; index++) {
    operands[index] = take_operand(self, &builder, index);
  }
  fer_edge* bias = take_mask(self, &builder, self->bias);
  fer_edge* result = fer_build(&builder, "ferrule.Attention", operands[0].edge, operands[1].edge,
                               operands[2].edge, bias, take_mask(self, &builder, self->condition));
  fer_node* fused = fer_built(result);
  for (int index = 0; index < 3; index++) {
    fer_set_integers(&builder, fused, fer_attention_orders[index], operands[index].order, 4);
  }
  if (transposes) {
    const int64_t items[] = {order.items[0], order.items[1], order.items[2], 3};
    fer_set_integers(&builder, fused, "output_order", items, 4);
  }
  fer_set_float(&builder, fused, "scale", self->scale);
  fer_set_float(&builder, fused, "fill", (float)self->fill);
  fer_set_integer(&builder, fused, "inverted", self->inverted);
  fer_set_integer(&builder, fused, "guarded", self->guarded);
  if (self->rank == 3) {
    result = fer_build(&builder, "Squeeze", result, fer_build_list(&builder, 1));
  }
  FER_TRY(builder.status);
  fused->name = self->softmax->name;
  return fer_builder_replace_typed(&builder, result);
}

fer_status fer_fuse_attention(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    match found = {.softmax = node, .scale = 1};
    if (fer_node_is(node, "Softmax") && matches(&found)) {
      FER_TRY(fuse(&found));
    }
  }
  return FER_OK;
}
