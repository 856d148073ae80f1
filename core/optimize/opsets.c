#include "core/optimize/opsets.h"

#include "core/base/checked.h"
#include "core/graph/builder.h"
#include "core/graph/convert.h"
#include "core/passes/targets.h"

enum {
  OLDEST_OPSET = 7, /* that ONNX Runtime runs */
  OPSET_WITH_CHANNEL_SCALES = 13,
  OPSET_WITH_ALLOWZERO = 14,
  OPSET_FOR_NCNN = 18,
  OPSET_WITH_HALF_SCALES = 19,
  OPSET_WITH_BLOCKS = 21, /* and with int4 */
};

static int larger(int a, int b) { return a > b ? a : b; }

static bool is_standard(const fer_node* node) { return node->domain[0] == '\0'; }

int fer_default_opset(const fer_document* document) {
  for (size_t index = 0; index < document->opset_count; index++) {
    if (document->opsets[index].domain[0] == '\0') {
      return document->opsets[index].version;
    }
  }
  return 0;
}

/* The nodes of an inlined function have that function's opset. */
static fer_status note_opset(void* context, fer_node* node) {
  int* opset = context;
  *opset = larger(*opset, is_standard(node) ? node->opset : 0);
  return FER_OK;
}

static int opset_for_weights(const fer_job* job, const fer_document* document) {
  if (job->settings->weights == FER_STORE_AS_IS) {
    return 0;
  }
  if (job->settings->weights == FER_STORE_INT4 || job->settings->block_size > 0) {
    return OPSET_WITH_BLOCKS;
  }
  for (const fer_edge* edge = document->module->edges; edge != NULL; edge = edge->next_created) {
    if (edge->constant != NULL && edge->constant->dtype == FER_FLOAT16 && !job->reads_ncnn) {
      return OPSET_WITH_HALF_SCALES;
    }
  }
  return OPSET_WITH_CHANNEL_SCALES;
}

int fer_choose_opset(const fer_job* job, const fer_document* document) {
  int opset = job->reads_ncnn ? OPSET_FOR_NCNN : fer_default_opset(document);
  fer_visit_nodes(document->module->main, note_opset, &opset);
  /* The upgrades of the oldest opsets use operators that came much later. */
  opset = opset < OLDEST_OPSET ? OPSET_WITH_CHANNEL_SCALES : opset;
  return larger(opset, opset_for_weights(job, document));
}

/* ---- Upgrades that cannot be undone ---- */

static bool is_upgraded_after(const fer_node* node, int opset) {
  static const struct {
    const char* pattern;
    int opset;
  } upgrades[] = {
      {"Scan", 9},
      {"TopK", 10},
      {"Upsample", 10},
      {"Resize", 11},
      {"*Softmax", 13},
      {"Hardmax", 13},
      {"RoiAlign", 16},
      {"GridSample", 20},
      {"DFT", 20},
      {"BatchNormalization", 14},
      {"GroupNormalization", 21},
      {"HammingWindow", 29},
  };
  for (size_t index = 0; index < FER_COUNT_OF(upgrades); index++) {
    if (fer_text_matches(upgrades[index].pattern, node->type)) {
      return opset < upgrades[index].opset;
    }
  }
  return false;
}

bool fer_must_stay_as_read(const fer_node* node, int rank, int opset) {
  if (!is_upgraded_after(node, opset)) {
    return false;
  }
  if (fer_text_matches("*max", node->type)) {
    const int64_t axis = fer_node_integer(node, "axis", 1);
    return axis != -1 && (rank == FER_RANK_UNKNOWN || axis != rank - 1);
  }
  return !fer_node_is(node, "BatchNormalization") || node->output_count > 1;
}

/* ---- Opaque nodes, which analysis has not upgraded ---- */

static fer_status check_upgrade_has_types(const fer_node* node, int opset) {
  enum { OPSET_WITH_TYPED_BOUNDS = 11 };
  const fer_edge* input = fer_node_input(node, 0);
  const bool needs_type = fer_node_is(node, "Clip") ||
                          (fer_node_is(node, "Pad") && fer_node_float(node, "value", 0) != 0);
  if (needs_type && node->opset < OPSET_WITH_TYPED_BOUNDS && input != NULL &&
      fer_edge_dtype(input) == FER_NO_DTYPE) {
    return fer_node_fail(node, FER_UNSUPPORTED,
                         "cannot go from opset %d to %d, since its input comes from an unknown "
                         "operator; register that operator",
                         node->opset, opset);
  }
  return FER_OK;
}

static fer_status upgrade_opaque_node(void* context, fer_node* node) {
  const int opset = *(const int*)context;
  if (!node->custom) {
    return FER_OK;
  }
  node->type = fer_node_plain_type(node);
  node->custom = false;
  node->op = fer_op_find(node->type);
  if (node->op == NULL || !is_standard(node) || node->opset == opset ||
      is_upgraded_after(node, opset)) {
    return FER_OK;
  }
  FER_TRY(check_upgrade_has_types(node, opset));
  FER_TRY(node->op->upgrade != NULL ? node->op->upgrade(node) : FER_OK);
  node->opset = 0;
  return fer_node_is(node, "Upsample") ? node->op->expand(node) : FER_OK;
}

/* ---- From the newest meaning to a file's ---- */

/* Before `opset`, the inputs after the first were these attributes. The first match counts. */
typedef struct old_form {
  const char* pattern;
  int opset;
  const char* attributes[3];
} old_form;

static const old_form* old_form_of(const fer_node* node, int opset) {
  static const old_form forms[] = {
      {"Slice", 10, {"starts", "ends", "axes"}},
      {"Pad", 11, {"pads", "value"}},
      {"Clip", 11, {"min", "max"}},
      {"Squeeze", 13, {"axes"}},
      {"Unsqueeze", 13, {"axes"}},
      {"Split", 13, {"split"}},
      {"ReduceSum", 13, {"axes"}},
      {"Reduce*", 18, {"axes"}},
  };
  for (size_t index = 0; index < FER_COUNT_OF(forms); index++) {
    if (fer_text_matches(forms[index].pattern, node->type)) {
      return opset < forms[index].opset ? &forms[index] : NULL;
    }
  }
  return NULL;
}

static fer_status move_inputs_to_attributes(fer_node* node, const old_form* form) {
  fer_builder builder = fer_builder_before(node);
  for (int index = 1; index < node->input_count; index++) {
    const fer_tensor* value = fer_node_constant(node, index);
    const char* name =
        index <= (int)FER_COUNT_OF(form->attributes) ? form->attributes[index - 1] : NULL;
    if (fer_node_input(node, index) == NULL) {
      continue;
    }
    if (value == NULL || name == NULL || (value->dtype != FER_INT64 && value->count != 1)) {
      return fer_node_fail(node, FER_INVALID_MODEL, "its input %d needs opset %d or later", index,
                           form->opset);
    }
    if (value->dtype == FER_INT64 && value->shape.rank == 1) {
      fer_set_integers(&builder, node, name, value->data, (size_t)value->count);
    } else {
      fer_set_float(&builder, node, name, (float)fer_load_double(value->dtype, value->data, 0));
    }
    fer_use_set(&node->inputs[index], NULL);
  }
  node->input_count = node->input_count > 0 ? 1 : 0;
  return builder.status;
}

/* These are what upgrades leave for meanings that later opsets have dropped. */
static fer_status refuse_dropped_meaning(const fer_node* node, int opset) {
  const bool rounds_by_scale =
      fer_text_equal(fer_node_string(node, "nearest_mode", ""), "ceil_if_shrinking");
  const bool is_nearest = fer_text_equal(fer_node_string(node, "mode", "nearest"), "nearest");
  if ((rounds_by_scale && is_nearest) || fer_node_integer(node, "batched", 0) != 0 ||
      fer_node_attribute(node, "exponent") != NULL) {
    return fer_node_fail(node, FER_UNSUPPORTED,
                         "opset %d cannot express it; export the model with a newer opset", opset);
  }
  return FER_OK;
}

static void remove_stale_attributes(fer_node* node, int opset) {
  static const struct {
    const char* pattern;
    const char* attribute;
    int opset;
  } stale[] = {
      {"*", "consumed_inputs", 6}, {"Gemm", "broadcast", 7}, {"Dropout", "is_test", 7},
      {"Scan", "batched", 9},      {"Dropout", "ratio", 12},
  };
  for (size_t index = 0; index < FER_COUNT_OF(stale); index++) {
    if (opset >= stale[index].opset && fer_text_matches(stale[index].pattern, node->type)) {
      fer_node_remove_attribute(node, stale[index].attribute);
    }
  }
  if (fer_node_is(node, "Reshape") && opset < OPSET_WITH_ALLOWZERO) {
    fer_node_remove_attribute(node, "allowzero");
  }
  if (fer_node_is(node, "Resize") &&
      !fer_text_equal(fer_node_string(node, "mode", "nearest"), "nearest")) {
    fer_node_remove_attribute(node, "nearest_mode");
  }
}

static fer_status give_form(fer_node* node, int opset) {
  enum { OPSET_WITHOUT_SCATTER = 11, OPSET_WITH_SPLIT_COUNT = 18 };
  FER_TRY(refuse_dropped_meaning(node, opset));
  remove_stale_attributes(node, opset);
  if (fer_node_is(node, "Scatter") && opset >= OPSET_WITHOUT_SCATTER) {
    node->type = "ScatterElements";
  }
  fer_builder builder = fer_builder_before(node);
  if (fer_node_is(node, "Split") && opset >= OPSET_WITH_SPLIT_COUNT &&
      fer_node_input(node, 1) == NULL) {
    fer_set_integer(&builder, node, "num_outputs", node->output_count);
  }
  FER_TRY(builder.status);
  const old_form* form = old_form_of(node, opset);
  return form != NULL ? move_inputs_to_attributes(node, form) : FER_OK;
}

/* ---- Imports ---- */

static fer_status import(fer_document* document, const char* domain, int version) {
  for (size_t index = 0; index < document->opset_count; index++) {
    if (fer_text_equal(document->opsets[index].domain, domain)) {
      return FER_OK;
    }
  }
  FER_TRY(fer_arena_grow(&document->module->arena, document->opset_count, sizeof(fer_opset),
                         (void*)&document->opsets));
  document->opsets[document->opset_count++] = (fer_opset){domain, version};
  return FER_OK;
}

static fer_status settle_node(void* context, fer_node* node) {
  fer_document* document = context;
  if (!is_standard(node)) {
    return node->opset != 0 ? import(document, node->domain, node->opset)
                            : fer_node_fail(node, FER_UNSUPPORTED, "ONNX has no such operator");
  }
  const int opset = fer_default_opset(document);
  FER_TRY(node->opset == 0 ? give_form(node, opset) : FER_OK);
  node->opset = opset;
  return FER_OK;
}

static fer_status note_needed_opset(void* context, fer_node* node) {
  int* opset = context;
  *opset = larger(*opset, node->custom ? 0 : fer_first_opset_of(node->type));
  return FER_OK;
}

static int64_t least_ir_version(int opset) {
  /* The first opset of each version, from the one that has constants on. */
  static const int first_opsets[] = {0, 10, 11, 12, 15, 19, 21, 23, 24, 25};
  int64_t version = 3;
  for (size_t index = 0; index < FER_COUNT_OF(first_opsets); index++) {
    version += opset >= first_opsets[index];
  }
  return version;
}

fer_status fer_settle_opsets(fer_document* document, int opset) {
  const fer_graph* graph = document->module->main;
  FER_TRY(fer_visit_nodes(graph, note_needed_opset, &opset));
  FER_TRY(fer_visit_nodes(graph, upgrade_opaque_node, &opset));
  if (opset > fer_default_opset(document) || document->ir_version < least_ir_version(0)) {
    document->ir_version = fer_max(least_ir_version(opset), document->ir_version);
  }
  document->opsets = NULL;
  document->opset_count = 0;
  FER_TRY(import(document, "", opset));
  return fer_visit_nodes(graph, settle_node, document);
}
