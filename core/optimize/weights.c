#include "core/optimize/weights.h"

#include "core/ops/ncnn/layer.h"
#include "core/optimize/opsets.h"

/* For fewer values, the node that expands them would take more room than is saved. */
enum { FEWEST_WEIGHTS = 128, FEWEST_OTHER_VALUES = 1024 };

typedef struct finder {
  fer_job* job;
  fer_weights* weights;
} finder;

/* ---- Which constants are a layer's weights ---- */

/* The axis that counts a layer's outputs, and the one that it sums over; -1 for no weights. */
typedef struct weight_axes {
  int channel;
  int summed;
} weight_axes;

static const weight_axes no_weights = {-1, -1};

static weight_axes axes_in_product(const fer_node* node, int index, int rank) {
  if (fer_node_is(node, "MatMul") && index < 2) {
    return index == 1 ? (weight_axes){rank - 1, rank - 2} : (weight_axes){rank - 2, rank - 1};
  }
  if (fer_node_is(node, "Gemm") && index < 2 && rank == 2) {
    const bool transposes = fer_node_integer(node, index == 0 ? "transA" : "transB", 0) != 0;
    const int channel = transposes ? 1 - index : index;
    return (weight_axes){channel, 1 - channel};
  }
  return no_weights;
}

static weight_axes axes_for(const fer_use* use, int rank) {
  const fer_node* node = use->node;
  if (node == NULL || rank < 2) {
    return no_weights;
  }
  const int index = (int)(use - node->inputs);
  const bool is_recurrent =
      fer_node_is(node, "LSTM") || fer_node_is(node, "GRU") || fer_node_is(node, "RNN");
  if (is_recurrent && (index == 1 || index == 2) && rank == 3) {
    return (weight_axes){1, 2};
  }
  if (fer_node_is(node, "ConvTranspose") && index == 1) {
    return (weight_axes){1, 0};
  }
  const bool is_table = fer_node_is(node, "Gather") && index == 0 && rank == 2 &&
                        fer_node_integer(node, "axis", 0) == 0;
  if (is_table || (fer_node_is(node, "Conv") && index == 1)) {
    return (weight_axes){0, 1};
  }
  return axes_in_product(node, index, rank);
}

static weight_axes axes_through_transpose(const fer_node* node) {
  const fer_integers order = fer_node_integers(node, "perm");
  const fer_edge* result = fer_node_output(node, 0);
  if (result == NULL || result->uses == NULL || (order.count > 0 && order.items[0] != 1)) {
    return no_weights;
  }
  const weight_axes axes = axes_for(result->uses, 2);
  return (weight_axes){axes.summed, axes.channel};
}

static weight_axes axes_of(const fer_edge* edge) {
  const int rank = edge->constant->shape.rank;
  for (const fer_use* use = edge->uses; use != NULL; use = use->next) {
    const weight_axes axes = rank == 2 && fer_node_is(use->node, "Transpose")
                                 ? axes_through_transpose(use->node)
                                 : axes_for(use, rank);
    if (axes.channel >= 0) {
      return axes;
    }
  }
  return no_weights;
}

/* ---- Formats ---- */

/* Where a sum is shorter than a block, as in a depthwise filter, int8 by channel is the smaller. */
static void allow_integers(const fer_job* job, weight_axes axes, fer_weight* weight) {
  enum { SHORTEST_SUM_FOR_INT4 = 16, FEWEST_IN_CHANNEL = 8 };
  const fer_optimize_settings* settings = job->settings;
  const fer_shape* shape = &weight->tensor->shape;
  if (settings->weights == FER_STORE_AS_IS || axes.channel < 0 ||
      weight->tensor->count < FEWEST_IN_CHANNEL * shape->dims[axes.channel]) {
    return;
  }
  weight->encodings[FER_STORE_INT8] = (fer_encoding){true, .scaling.axis = axes.channel};
  if (shape->dims[axes.summed] >= SHORTEST_SUM_FOR_INT4) {
    const fer_scaling scaling = {settings->block_size > 0 ? axes.summed : axes.channel,
                                 settings->block_size};
    weight->encodings[settings->weights] = (fer_encoding){true, .scaling = scaling};
  }
}

fer_storage_format fer_weight_next_format(const fer_weight* weight, fer_storage_format format) {
  do {
    format--;
  } while (format != FER_STORE_AS_IS && !weight->encodings[format].is_possible);
  return format;
}

static fer_status add_weight(finder* self, const fer_edge* edge, const fer_weight* found) {
  fer_weights* weights = self->weights;
  fer_weight* weight = NULL;
  FER_TRY(fer_arena_new(&self->job->arena, 1, &weight));
  FER_TRY(fer_arena_grow(&self->job->arena, weights->count, sizeof(fer_weight*),
                         (void*)&weights->items));
  *weight = *found;
  weights->items[weights->count++] = weight;
  weights->by_edge[edge->id] = weight;
  return FER_OK;
}

static fer_status consider(finder* self, const fer_node* reader, const fer_edge* edge) {
  const fer_job* job = self->job;
  const fer_tensor* tensor = edge != NULL ? edge->constant : NULL;
  if (tensor == NULL || self->weights->by_edge[edge->id] != NULL ||
      (tensor->dtype != FER_FLOAT32 && tensor->dtype != FER_FLOAT16)) {
    return FER_OK;
  }
  const weight_axes axes = job->writes_ncnn ? no_weights : axes_of(edge);
  const int64_t fewest = axes.channel >= 0 ? FEWEST_WEIGHTS : FEWEST_OTHER_VALUES;
  if (!job->writes_ncnn && (tensor->count < fewest || fer_text_matches("*uantize*", reader->type) ||
                            fer_text_matches("*QLinear*", reader->type))) {
    return FER_OK;
  }
  fer_weight weight = {.layer = reader->name, .tensor = tensor};
  allow_integers(job, axes, &weight);
  weight.encodings[FER_STORE_FLOAT16].is_possible =
      tensor->dtype == FER_FLOAT32 &&
      (job->settings->float16 || weight.encodings[FER_STORE_INT8].is_possible);
  weight.format = fer_weight_next_format(&weight, FER_STORE_FORMAT_COUNT);
  return weight.format != FER_STORE_AS_IS ? add_weight(self, edge, &weight) : FER_OK;
}

/* Of an ncnn layer's weights, only the tagged ones can be halves. Operators of other domains may
 * need theirs to be constants. */
static fer_status consider_inputs(void* context, fer_node* node) {
  finder* self = context;
  fer_layer layer = {0};
  if (fer_layer_kind_of(node) != NULL) {
    FER_TRY(fer_layer_open(node, &layer));
  }
  for (int index = 0; index < node->input_count; index++) {
    const int position = index - (node->input_count - layer.weight_count);
    if (node->domain[0] == '\0' || (position >= 0 && layer.weights[position].tagged)) {
      FER_TRY(consider(self, node, node->inputs[index].edge));
    }
  }
  return FER_OK;
}

static fer_status keep(fer_job* job, fer_tensor** tensor, fer_status status) {
  if (*tensor == NULL) {
    return status;
  }
  status = status == FER_OK ? fer_job_spill(job, tensor) : status;
  FER_TRY(fer_arena_defer(&job->arena, fer_release, *tensor));
  return status;
}

/* Moves on to a more precise format if the values do not fit. */
static fer_status encode(fer_job* job, fer_weight* weight) {
  while (weight->format != FER_STORE_AS_IS && weight->encodings[weight->format].values == NULL) {
    fer_encoding* encoding = &weight->encodings[weight->format];
    fer_status status = FER_OK;
    if (encoding->is_possible && weight->format == FER_STORE_FLOAT16) {
      status = fer_halve(job, weight->tensor, &encoding->values);
    } else if (encoding->is_possible) {
      status =
          fer_quantise(job, weight->tensor, weight->format == FER_STORE_INT8 ? FER_INT8 : FER_INT4,
                       encoding->scaling, &encoding->values, &encoding->scales);
    }
    FER_TRY(keep(job, &encoding->scales, keep(job, &encoding->values, status)));
    if (encoding->values == NULL) {
      encoding->is_possible = false;
      weight->format = fer_weight_next_format(weight, weight->format);
    }
  }
  return FER_OK;
}

fer_status fer_weights_find(fer_job* job, const fer_document* document, fer_weights* out_weights) {
  *out_weights = (fer_weights){.document = document};
  fer_document copy;
  FER_TRY(fer_job_copy(job, document, &copy));
  FER_TRY(fer_arena_new(&job->arena, copy.module->edge_count, &out_weights->by_edge));
  FER_TRY(fer_visit_nodes(copy.module->main, consider_inputs, &(finder){job, out_weights}));
  FER_TRY(out_weights->count > 0 ? fer_job_begin(job, "shrinking", out_weights->count) : FER_OK);
  for (size_t index = 0; index < out_weights->count; index++) {
    fer_weight* weight = out_weights->items[index];
    FER_TRY(encode(job, weight));
    weight->wanted = weight->format;
    FER_TRY(fer_job_advance(job, 1));
  }
  return FER_OK;
}

/* ---- Putting them into a graph ---- */

typedef struct applier {
  fer_job* job;
  const fer_weights* weights;
  fer_edge** expanded; /* by edge: what its readers get */
  int opset;
} applier;

static fer_edge* build_constant(fer_builder* builder, const char* name, fer_tensor* tensor) {
  fer_edge* edge = NULL;
  if (builder->status == FER_OK) {
    builder->status = fer_edge_new_constant(builder->anchor->graph->module, name, tensor, &edge);
  }
  return edge;
}

static fer_edge* build_expansion(fer_builder* builder, const fer_encoding* encoding,
                                 fer_edge* values) {
  if (encoding->scales == NULL) {
    return fer_build_cast(builder, values, FER_FLOAT32);
  }
  fer_edge* scales = build_constant(builder, "scale", encoding->scales);
  fer_edge* result = fer_build(builder, "DequantizeLinear", values, scales);
  /* ONNX Runtime fails to fuse a subgraph's product with outer weights, and does not try for an
   * axis that is counted from the end. */
  const fer_graph* graph = builder->anchor->graph;
  const int from_end = graph == graph->module->main ? 0 : encoding->values->shape.rank;
  fer_with_integer(builder, result, "axis", encoding->scaling.axis - from_end);
  return encoding->scaling.block > 0
             ? fer_with_integer(builder, result, "block_size", encoding->scaling.block)
             : result;
}

static fer_status expand_for(applier* self, fer_node* reader, const fer_edge* edge,
                             const fer_encoding* encoding) {
  fer_builder builder = fer_builder_before(reader);
  fer_edge* result = build_constant(&builder, edge->name, encoding->values);
  if (!self->job->writes_ncnn) {
    result = build_expansion(&builder, encoding, result);
    FER_TRY(builder.status);
    result->name = "weights";
    result->producer->name = "expand";
    result->producer->opset = self->opset;
  }
  self->expanded[edge->id] = result;
  return builder.status;
}

/* Each graph expands a weight for itself, so that its readers can be fused with that. */
static fer_status apply_to_inputs(void* context, fer_node* node) {
  applier* self = context;
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    fer_weight* weight = edge != NULL ? self->weights->by_edge[edge->id] : NULL;
    FER_TRY(weight != NULL ? encode(self->job, weight) : FER_OK);
    if (weight == NULL || weight->format == FER_STORE_AS_IS) {
      continue;
    }
    const fer_edge* earlier = self->expanded[edge->id];
    if (earlier == NULL || earlier->producer == NULL || earlier->producer->graph != node->graph) {
      FER_TRY(expand_for(self, node, edge, &weight->encodings[weight->format]));
    }
    fer_use_set(&node->inputs[index], self->expanded[edge->id]);
  }
  return FER_OK;
}

fer_status fer_weights_apply(fer_job* job, const fer_weights* weights, fer_document* out_document) {
  FER_TRY(fer_document_copy(job, weights->document, out_document));
  fer_module* module = out_document->module;
  applier self = {job, weights, .opset = fer_default_opset(out_document)};
  FER_TRY(fer_arena_new(&module->arena, module->edge_count, &self.expanded));
  return fer_visit_nodes(module->main, apply_to_inputs, &self);
}
