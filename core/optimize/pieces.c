/* A piece is a row of nodes. It is cut out of a copy of the document, and run as a model of its
 * own, whose inputs are what earlier pieces have computed. Nodes that depend on constants alone
 * belong to no piece: each piece that needs one computes it again. */
#include "core/optimize/trial.h"
#include "core/passes/analysis.h"
#include "core/runtime/run.h"

/* A piece ends before the node with which its constants would pass this many values. */
enum { MOST_VALUES_IN_PIECE = 12 << 20 };

typedef struct edge_state {
  fer_value* value; /* owned */
  bool is_fixed;    /* it depends on constants alone */
  int64_t values;   /* in the constants behind a fixed edge */
  size_t made_in;   /* its piece, counted from 1; 0 for an input */
  size_t last_read_in;
} edge_state;

typedef struct runner {
  fer_job* job;
  const fer_document* document;
  fer_value* const* inputs;
  edge_state* edges;
  size_t edge_count;
  size_t piece_count;
  size_t* pieces; /* of the nodes, in order; 0 for a fixed one */
} runner;

static fer_status hand_over(fer_pool* pool, const void* document, fer_document* out_document) {
  (void)pool;
  *out_document = *(const fer_document*)document;
  return FER_OK;
}

fer_status fer_model_of_document(const fer_job* job, fer_document* document,
                                 fer_model** out_model) {
  const fer_status status = fer_model_new_by(job->pool, hand_over, document, out_model);
  document->module = NULL;
  return status;
}

/* Defaults that nothing overrides become constants. */
static fer_status copy_document(const runner* self, fer_document* out_copy) {
  FER_TRY(fer_document_copy(self->job, self->document, out_copy));
  for (int index = 0; index < out_copy->input_count; index++) {
    if (self->inputs[index] == NULL) {
      fer_edge_make_constant(out_copy->module->main->inputs[index],
                             out_copy->inputs[index].initializer);
    }
  }
  return FER_OK;
}

/* ---- Where the cuts are ---- */

static bool is_fixed(const runner* self, const fer_node* node, int64_t* out_values) {
  const fer_op* op = fer_op_find(node->type);
  bool fixed = op != NULL && (op->flags & FER_OP_RANDOM) == 0;
  *out_values = 0;
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    if (edge != NULL) {
      const edge_state* state = &self->edges[edge->id];
      fixed = fixed && (edge->constant != NULL || state->is_fixed);
      *out_values += edge->constant != NULL ? edge->constant->count : state->values;
    }
  }
  *out_values = *out_values < FER_MAX_ELEMENTS ? *out_values : FER_MAX_ELEMENTS;
  return fixed;
}

static void assign_edges(const runner* self, const fer_node* node, size_t piece, int64_t values) {
  for (int position = 0; position < node->input_count + node->output_count; position++) {
    const fer_edge* edge = fer_node_edge(node, position);
    if (edge != NULL && position >= node->input_count) {
      self->edges[edge->id] =
          (edge_state){.is_fixed = piece == 0, .values = piece == 0 ? values : 0, .made_in = piece};
    } else if (edge != NULL && piece != 0) {
      self->edges[edge->id].last_read_in = piece;
    }
  }
}

static fer_status find_cuts(runner* self, fer_arena* arena, const fer_graph* graph) {
  self->edge_count = graph->module->edge_count;
  FER_TRY(fer_arena_new(arena, graph->module->node_count, &self->pieces));
  FER_TRY(fer_arena_new(arena, self->edge_count, &self->edges));
  self->piece_count = 1;
  int64_t held = 0;
  size_t position = 0;
  for (const fer_node* node = graph->first; node != NULL; node = node->next, position++) {
    int64_t values = 0;
    if (!is_fixed(self, node, &values)) {
      if (held > 0 && values > FER_SMALL_CONSTANT && held + values > MOST_VALUES_IN_PIECE) {
        self->piece_count++;
        held = 0;
      }
      held += values;
      self->pieces[position] = self->piece_count;
    }
    assign_edges(self, node, self->pieces[position], values);
  }
  for (int index = 0; index < graph->output_count; index++) {
    const fer_edge* edge = graph->outputs[index].edge;
    edge_state* state = &self->edges[edge->id];
    state->last_read_in = SIZE_MAX;
    state->made_in = state->is_fixed || edge->constant != NULL ? self->piece_count : state->made_in;
  }
  for (int index = 0; index < graph->input_count; index++) {
    self->edges[graph->inputs[index]->id].value = fer_retain(self->inputs[index]);
  }
  return FER_OK;
}

/* ---- One piece ---- */

static bool enters(const runner* self, const fer_edge* edge) {
  return self->edges[edge->id].value != NULL && edge->use_count > 0;
}

static bool leaves(const runner* self, const fer_edge* edge, size_t piece) {
  const edge_state* state = &self->edges[edge->id];
  return state->made_in == piece && state->last_read_in > piece;
}

static void add_input(const runner* self, fer_document* document, fer_edge* edge) {
  const fer_value* value = self->edges[edge->id].value;
  if (value->kind != FER_KIND_NOTHING) {
    const bool optional = edge->fact.type.optional;
    edge->fact.type = fer_value_type(value);
    edge->fact.type.optional = optional;
  }
  edge->producer = NULL;
  document->module->main->inputs[document->input_count] = edge;
  document->inputs[document->input_count++] = (fer_port){edge->name, .type = edge->fact.type};
}

static fer_status set_ports(const runner* self, size_t piece, fer_document* document) {
  fer_module* module = document->module;
  fer_graph* graph = module->main;
  size_t count = 0;
  for (const fer_edge* edge = module->edges; edge != NULL; edge = edge->next_created) {
    count += enters(self, edge) || leaves(self, edge, piece);
  }
  FER_TRY(fer_arena_new(&module->arena, count, &graph->inputs));
  FER_TRY(fer_arena_new(&module->arena, count, &graph->outputs));
  FER_TRY(fer_arena_new(&module->arena, count, &document->inputs));
  FER_TRY(fer_arena_new(&module->arena, count, &document->outputs));
  document->input_count = 0;
  document->output_count = 0;
  for (fer_edge* edge = module->edges; edge != NULL; edge = edge->next_created) {
    if (enters(self, edge)) {
      add_input(self, document, edge);
    } else if (leaves(self, edge, piece)) {
      fer_use_set(&graph->outputs[document->output_count], edge);
      document->outputs[document->output_count++] =
          (fer_port){edge->name, .type.shape.rank = FER_RANK_UNKNOWN};
    }
  }
  document->required_input_count = document->input_count;
  graph->input_count = document->input_count;
  graph->output_count = document->output_count;
  return FER_OK;
}

static fer_status cut_out(const runner* self, size_t piece, fer_document* out_document) {
  FER_TRY(copy_document(self, out_document));
  fer_graph* graph = out_document->module->main;
  for (int index = 0; index < graph->output_count; index++) {
    fer_use_set(&graph->outputs[index], NULL);
  }
  const size_t* owner = self->pieces;
  for (fer_node* node = graph->first; node != NULL; node = node->next, owner++) {
    if (*owner != 0 && *owner != piece) {
      fer_discard_node(node);
    }
  }
  FER_TRY(set_ports(self, piece, out_document));
  fer_prune(out_document->module);
  return FER_OK;
}

static int32_t should_stop(void* job) { return fer_job_advance(job, 0) != FER_OK; }

static fer_status exchange_values(const runner* self, const fer_graph* graph, fer_run* run) {
  for (int index = 0; index < graph->input_count; index++) {
    FER_TRY(fer_run_put_input(run, index, self->edges[graph->inputs[index]->id].value));
  }
  FER_TRY(fer_run_watch(run, should_stop, self->job));
  FER_TRY(fer_run_now(run));
  for (int index = 0; index < graph->output_count; index++) {
    self->edges[graph->outputs[index].edge->id].value = fer_retain(fer_run_result(run, index));
  }
  return FER_OK;
}

static fer_status run_model(const runner* self, fer_model* model) {
  const fer_module* module = model->document.module;
  fer_session* session = NULL;
  fer_run* run = NULL;
  fer_status status = fer_session_new(model, &self->job->config, &session, NULL);
  if (status == FER_OK) {
    status = fer_run_new(session, &run);
  }
  if (status == FER_OK) {
    status = exchange_values(self, module->main, run);
  }
  fer_release(run);
  fer_release(session);
  for (const fer_edge* edge = module->edges; edge != NULL; edge = edge->next_created) {
    if (edge->constant != NULL) {
      fer_tensor_drop_pages(edge->constant);
    }
  }
  return status;
}

static void release_values(const runner* self, size_t last_piece) {
  for (size_t id = 0; self->edges != NULL && id < self->edge_count; id++) {
    if (self->edges[id].last_read_in <= last_piece) {
      fer_release(self->edges[id].value);
      self->edges[id].value = NULL;
    }
  }
}

static fer_status run_piece(const runner* self, size_t piece) {
  fer_document document;
  fer_model* model = NULL;
  fer_status status = cut_out(self, piece, &document);
  if (status == FER_OK && document.output_count > 0) {
    status = fer_model_of_document(self->job, &document, &model);
  }
  if (model != NULL) {
    status = run_model(self, model);
  }
  fer_release(model);
  fer_module_free(document.module);
  release_values(self, piece);
  return status == FER_OK ? fer_job_advance(self->job, 0) : status;
}

static fer_status run_all(runner* self, const fer_graph* graph, fer_arena* arena,
                          fer_value** out_outputs) {
  FER_TRY(find_cuts(self, arena, graph));
  for (size_t piece = 1; piece <= self->piece_count; piece++) {
    FER_TRY(run_piece(self, piece));
  }
  for (int index = 0; index < graph->output_count; index++) {
    out_outputs[index] = fer_retain(self->edges[graph->outputs[index].edge->id].value);
    FER_TRY(fer_arena_defer(arena, fer_release, out_outputs[index]));
  }
  return FER_OK;
}

fer_status fer_run_in_pieces(fer_job* job, const fer_document* document, fer_value* const* inputs,
                             fer_arena* arena, fer_value** out_outputs) {
  runner self = {job, document, .inputs = inputs};
  fer_document whole;
  fer_status status = copy_document(&self, &whole);
  if (status == FER_OK) {
    status = run_all(&self, whole.module->main, arena, out_outputs);
  }
  release_values(&self, SIZE_MAX);
  fer_module_free(whole.module);
  return status;
}
