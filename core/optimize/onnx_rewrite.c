/* Runs a session's rewrites, as far as they keep to the operators of the file's opset. Nodes that
 * analysis would expand or could not check are made opaque, and so pass through as they are. */
#include "core/graph/convert.h"
#include "core/ops/ncnn/layer.h"
#include "core/optimize/opsets.h"
#include "core/optimize/preparation.h"
#include "core/passes/analysis.h"
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"
#include "core/passes/simplify.h"
#include "core/runtime/evaluate.h"
#include "core/runtime/kernel_choice.h"
#include "core/runtime/placement.h"
#include "core/runtime/registry.h"

typedef struct rewriter {
  fer_job* job;
  const fer_survey* survey;
  int opset;
  fer_error* failure; /* folding goes on after one, so it waits here */
} rewriter;

/* ---- Opaque nodes ---- */

/* The standard operators that are better replaced by what they stand for. */
static bool is_needless(const fer_node* node) {
  if (fer_node_is(node, "Dropout")) {
    const fer_tensor* trains = fer_node_constant(node, 2);
    return fer_node_input(node, 2) == NULL ||
           (trains != NULL && trains->count == 1 &&
            fer_load_integer(trains->dtype, trains->data, 0) == 0);
  }
  return fer_node_is(node, "Identity") || fer_node_is(node, "CastLike") ||
         fer_node_is(node, "Upsample");
}

static bool only_expands(const fer_op* op) { return op->expand != NULL && op->shape == NULL; }

static bool has_all_types(const rewriter* self, const fer_node* node) {
  for (int position = 0; position < node->input_count + node->output_count; position++) {
    const fer_edge* edge = fer_node_edge(node, position);
    if (edge != NULL && edge->use_count > 0 &&
        self->survey->types[edge->id].dtype == FER_NO_DTYPE) {
      return false;
    }
  }
  return true;
}

static bool passes_through(const rewriter* self, const fer_node* node) {
  const fer_op* op = fer_op_find(node->type);
  if (op == NULL || fer_registry_find(self->job->config.registry, node->type) != NULL ||
      !has_all_types(self, node)) {
    return true;
  }
  if (node->domain[0] != '\0') {
    return fer_layer_kind_of(node) == NULL;
  }
  const fer_edge* first = fer_node_input(node, 0);
  const int rank = first != NULL ? self->survey->types[first->id].shape.rank : FER_RANK_UNKNOWN;
  return fer_must_stay_as_read(node, rank, self->opset) || (only_expands(op) && !is_needless(node));
}

static fer_status make_opaque(void* context, fer_node* node) {
  const rewriter* self = context;
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL) {
      node->outputs[index]->fact.type = self->survey->types[node->outputs[index]->id];
    }
  }
  return fer_make_opaque(node);
}

static fer_status shield_node(void* context, fer_node* node) {
  if (node->custom || !passes_through(context, node)) {
    return FER_OK;
  }
  for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
       attribute = fer_node_next_subgraph(node, attribute)) {
    FER_TRY(fer_visit_nodes(attribute->graph, make_opaque, context));
  }
  return make_opaque(context, node);
}

/* ---- The compiler ---- */

static const fer_op* find_no_custom_op(void* context, const char* type) {
  (void)context;
  (void)type;
  return NULL;
}

static bool can_be_written(void* context, fer_node* node) {
  (void)context;
  return node->op->expand == NULL ||
         !(node->domain[0] != '\0' || only_expands(node->op) || is_needless(node));
}

/* Folding must not undo a quantisation, or make the file much larger. An input counts in part if
 * other nodes keep it in the file too. */
static bool keeps_file_small(const fer_job* job, const fer_node* node) {
  enum { SIZE_OF_A_NODE = 128 };
  const bool stores_anew = job->reads_ncnn || job->settings->weights != FER_STORE_AS_IS;
  if (fer_node_is(node, "DequantizeLinear")) {
    return false;
  }
  uint64_t freed = 0;
  uint64_t added = 0;
  for (int position = 0; position < node->input_count + node->output_count; position++) {
    const fer_edge* edge = fer_node_edge(node, position);
    if (edge != NULL && position < node->input_count) {
      freed += fer_tensor_bytes(edge->constant) / edge->use_count;
    } else if (edge != NULL) {
      added += fer_dtype_bytes(fer_edge_dtype(edge), fer_shape_count(fer_edge_shape(edge)));
    }
  }
  if (fer_node_is(node, "Cast")) {
    return stores_anew || added <= freed + SIZE_OF_A_NODE;
  }
  return added <= freed + (freed / 2) + FER_SMALL_CONSTANT;
}

static fer_status spill_results(fer_job* job, const fer_node* node, fer_tensor** tensors) {
  for (int index = 0; index < node->output_count; index++) {
    FER_TRY(tensors[index] != NULL ? fer_job_spill(job, &tensors[index]) : FER_OK);
  }
  return fer_job_advance(job, 0);
}

static fer_status evaluate(void* context, const fer_node* node, fer_tensor** out_tensors) {
  const rewriter* self = context;
  const fer_kernel* kernel = fer_host_kernel_for(node);
  if (kernel == NULL || self->failure->status != FER_OK || !keeps_file_small(self->job, node)) {
    return FER_UNSUPPORTED;
  }
  FER_TRY(fer_evaluate(node, kernel, self->job->threads, out_tensors));
  const fer_status status = spill_results(self->job, node, out_tensors);
  if (status != FER_OK) {
    *self->failure = *fer_error_current();
  }
  return status;
}

static fer_status run_passes(rewriter* self, fer_module* module, fer_report* report) {
  static const fer_pass passes[] = {
      fer_merge_casts,         fer_simplify_arithmetic,
      fer_drop_no_ops,         fer_merge_duplicates,
      fer_fix_reshape_targets, fer_merge_reshapes,
      fer_merge_transposes,    fer_fuse_layer_norms,
      fer_fuse_group_norms,    fer_fuse_gated_activations,
      fer_fold_padding,        fer_fold_channel_affine,
  };
  const fer_compiler compiler = {.context = self,
                                 .optimize = true,
                                 .report = report,
                                 .find_custom_op = find_no_custom_op,
                                 .has_kernel = can_be_written,
                                 .evaluate = evaluate,
                                 .file_opset = self->opset};
  FER_TRY(fer_job_begin(self->job, "rewriting", FER_COUNT_OF(passes)));
  FER_TRY(fer_analyse(&compiler, module->main));
  FER_TRY(fer_report_status(report));
  fer_prune(module);
  for (size_t index = 0; index < FER_COUNT_OF(passes); index++) {
    FER_TRY(fer_rewrite(&compiler, module, (fer_pass[]){passes[index], NULL}));
    FER_TRY(fer_job_advance(self->job, 1));
  }
  if (self->failure->status != FER_OK) {
    *fer_error_current() = *self->failure;
  }
  return self->failure->status;
}

/* ---- The document ---- */

static void settle_types(fer_document* document) {
  const fer_graph* graph = document->module->main;
  for (fer_edge* edge = document->module->edges; edge != NULL; edge = edge->next_created) {
    edge->fact.type = fer_type_without_symbols(edge->fact.type);
  }
  for (int index = 0; index < document->input_count; index++) {
    document->inputs[index].type = graph->inputs[index]->fact.type;
    document->inputs[index].is_hint = false;
  }
  for (int index = 0; index < document->output_count; index++) {
    const fer_type* found = &graph->outputs[index].edge->fact.type;
    if (found->dtype != FER_NO_DTYPE) {
      fer_port_refine(&document->outputs[index], found);
    }
  }
}

fer_status fer_rewrite_as_onnx(fer_job* job, const fer_survey* survey, fer_document* document) {
  fer_module* module = document->module;
  rewriter self = {job, survey, .opset = fer_choose_opset(job, document)};
  for (int index = 0; index < document->input_count; index++) {
    fer_edge* edge = module->main->inputs[index];
    edge->fact.type = survey->types[edge->id];
  }
  fer_sites sites = {0};
  fer_report* report = NULL;
  FER_TRY(fer_arena_new(&job->arena, 1, &self.failure));
  FER_TRY(fer_place_nodes(module, &job->config, &job->arena, &sites));
  FER_TRY(fer_visit_nodes(module->main, shield_node, &self));
  FER_TRY(fer_report_new(job->pool, &report));
  FER_TRY(fer_arena_defer(&job->arena, fer_release, report));
  FER_TRY(run_passes(&self, module, report));
  FER_TRY(fer_settle_opsets(document, self.opset));
  settle_types(document);
  return FER_OK;
}
