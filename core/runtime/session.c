#include "core/base/checked.h"
#include "core/ops/ncnn/layer.h"
#include "core/runtime/session_state.h"

static void free_workspaces(fer_workspace* workspace) {
  while (workspace != NULL) {
    fer_workspace* next = workspace->next;
    fer_workspace_free(workspace);
    workspace = next;
  }
}

static void free_idle(fer_session* session, bool keep_one) {
  for (fer_variant* variant = &session->usual; variant != NULL;) {
    fer_mutex_lock(&session->lock);
    const bool keeps = keep_one && variant == &session->usual && variant->idle != NULL;
    fer_workspace** first_to_free = keeps ? &variant->idle->next : &variant->idle;
    fer_workspace* idle = *first_to_free;
    *first_to_free = NULL;
    variant = variant->next;
    fer_mutex_unlock(&session->lock);
    free_workspaces(idle);
  }
}

static void free_variants(fer_variant* variant) {
  while (variant != NULL) {
    fer_variant* next = variant->next;
    fer_release(variant->program);
    fer_free(variant);
    variant = next;
  }
}

static void reclaim(void* context) {
  fer_session* session = context;
  free_idle(session, session->reservation != NULL);
}

void fer_session_evict(fer_session* session) {
  reclaim(session);
  for (size_t site = 0; site < fer_session_site_count(session); site++) {
    fer_pool_drop_cache(fer_session_site_at(session, site).pool);
  }
}

static void destroy_session(void* self) {
  fer_session* session = self;
  fer_pool* pool = fer_retain(session->pool);
  const size_t site_count = session->reclaimers != NULL ? fer_session_site_count(session) : 0;
  for (size_t site = 0; site < site_count; site++) {
    fer_pool_remove_reclaimer(fer_session_site_at(session, site).pool, &session->reclaimers[site]);
  }
  free_idle(session, false);
  for (size_t site = 1; site < site_count; site++) {
    fer_pool_drop_cache(fer_session_site_at(session, site).pool);
  }
  fer_free(session->reclaimers);
  fer_reservation_end(session->reservation);
  fer_release(session->usual.program);
  free_variants(session->usual.next);
  fer_release(session->threads);
  fer_free(session->outputs);
  fer_guarded_mutex_destroy(&session->guard);
  fer_free(session);
  fer_pool_drop_cache(pool);
  fer_release(pool);
}

static fer_status allocate_parts(fer_session* session, const fer_document* document,
                                 const fer_config* config) {
  const int threads = config->threads != 0 ? config->threads
                                           : (int)fer_min(fer_usable_cpu_count(), FER_MAX_THREADS);
  FER_TRY(fer_threads_new(session->pool, threads, &session->threads));
  return fer_allocate(session->pool, (size_t)document->output_count * sizeof(fer_port),
                      FER_FOR_GRAPH, (void*)&session->outputs);
}

static fer_status add_reclaimers(fer_session* session) {
  const size_t count = fer_session_site_count(session);
  FER_TRY(fer_allocate(session->pool, count * sizeof(fer_reclaimer), FER_FOR_GRAPH,
                       (void*)&session->reclaimers));
  for (size_t site = 0; site < count; site++) {
    session->reclaimers[site] = (fer_reclaimer){.reclaim = reclaim, .context = session};
    fer_pool_add_reclaimer(fer_session_site_at(session, site).pool, &session->reclaimers[site]);
  }
  return FER_OK;
}

/* If the ranks that the reader guessed for some inputs do not work out, others may. */
static fer_status compile_usual(fer_session* session, fer_model* model, const fer_config* config,
                                fer_report** out_report) {
  fer_program** program = &session->usual.program;
  const fer_status status =
      fer_program_get(model, config, (fer_input_form){0}, session->threads, program, out_report);
  if (status != FER_INVALID_MODEL) {
    return status;
  }
  const fer_error error = *fer_error_current();
  for (int rank = 1; rank <= FER_NCNN_MAX_RANK; rank++) {
    const fer_input_form form = fer_input_form_of_rank(&model->document, rank);
    if (form.ranks != 0 &&
        fer_program_get(model, config, form, session->threads, program, NULL) == FER_OK) {
      if (out_report != NULL) {
        fer_release(*out_report);
        *out_report = NULL;
      }
      return FER_OK;
    }
  }
  *fer_error_current() = error;
  return status;
}

static fer_status set_up(fer_session* session, fer_model* model, const fer_config* config,
                         fer_report** out_report) {
  const fer_document* document = &model->document;
  fer_meter_start(&session->footprint);
  const fer_status status = allocate_parts(session, document, config);
  fer_meter_stop(&session->footprint);
  FER_TRY(status);
  FER_TRY(compile_usual(session, model, config, out_report));
  const fer_graph* graph = session->usual.program->module->main;
  for (int index = 0; index < document->output_count; index++) {
    session->outputs[index] = document->outputs[index];
    const fer_carry* carry = fer_carry_from_output(fer_session_carries(session), index);
    fer_type found = graph->outputs[index].edge->fact.type;
    found.shape = carry != NULL ? fer_carry_model_shape(carry, &found.shape) : found.shape;
    fer_port_refine(&session->outputs[index], &found);
  }
  if (config->bound_count > 0) {
    FER_TRY(fer_session_reserve(session, config->bounds, config->bound_count));
  }
  return add_reclaimers(session);
}

fer_status fer_session_new(fer_model* model, const fer_config* config, fer_session** out_session,
                           fer_report** out_report) {
  if (out_report != NULL) {
    *out_report = NULL;
  }
  fer_config settled = *config;
  settled.pool = config->pool != NULL ? config->pool : model->pool;
  fer_session* session = NULL;
  FER_TRY(fer_allocate(settled.pool, sizeof *session, FER_FOR_GRAPH, (void*)&session));
  fer_object_init(&session->object, destroy_session);
  session->pool = settled.pool;
  fer_guarded_mutex_init(&session->lock, &session->guard);
  const fer_status status = set_up(session, model, &settled, out_report);
  if (status != FER_OK) {
    fer_release(session);
    return status;
  }
  *out_session = session;
  return FER_OK;
}

/* The caller holds the lock. */
static fer_variant* find_variant(fer_session* session, fer_input_form form) {
  fer_variant* variant = &session->usual;
  while (variant != NULL && !fer_input_forms_equal(variant->program->form, form)) {
    variant = variant->next;
  }
  return variant;
}

static fer_status compile_like_usual(const fer_session* session, fer_input_form form,
                                     fer_program** out_program) {
  const fer_program* usual = session->usual.program;
  fer_config config = usual->config;
  fer_pool** pools = NULL;
  FER_TRY(fer_allocate(session->pool, usual->sites.count * sizeof(fer_pool*), FER_FOR_GRAPH,
                       (void*)&pools));
  for (size_t site = 0; site < usual->sites.count; site++) {
    pools[site] = usual->sites.items[site].pool;
  }
  config.device_pools = pools + 1;
  config.device_pool_count = usual->sites.count - 1;
  const fer_status status =
      fer_program_get(usual->model, &config, form, session->threads, out_program, NULL);
  fer_free((void*)pools);
  /* The usual form has compiled, so this run's inputs are at fault. */
  return status == FER_INVALID_MODEL
             ? fer_fail_within(FER_INVALID_INPUT, "the inputs do not suit the model")
             : status;
}

static fer_status add_variant(fer_session* session, fer_input_form form,
                              const fer_program** out_program) {
  fer_variant* added = NULL;
  FER_TRY(fer_allocate(session->pool, sizeof *added, FER_FOR_GRAPH, (void*)&added));
  const fer_status status = compile_like_usual(session, form, &added->program);
  if (status == FER_OK) {
    fer_mutex_lock(&session->lock);
    if (find_variant(session, form) == NULL) {
      added->next = session->usual.next;
      session->usual.next = added;
      added = NULL;
    }
    *out_program = find_variant(session, form)->program;
    fer_mutex_unlock(&session->lock);
  }
  free_variants(added);
  return status;
}

fer_status fer_session_take_workspace(fer_session* session, fer_input_form form,
                                      fer_workspace** out_workspace) {
  fer_mutex_lock(&session->lock);
  fer_variant* variant = find_variant(session, form);
  const fer_program* program = variant != NULL ? variant->program : NULL;
  *out_workspace = variant != NULL ? variant->idle : NULL;
  if (*out_workspace != NULL) {
    variant->idle = variant->idle->next;
  }
  fer_mutex_unlock(&session->lock);
  if (*out_workspace != NULL) {
    return FER_OK;
  }
  if (program == NULL) {
    FER_TRY(add_variant(session, form, &program));
  }
  return fer_workspace_new(program, session->threads, out_workspace);
}

void fer_session_return_workspace(fer_session* session, fer_workspace* workspace) {
  fer_mutex_lock(&session->lock);
  fer_variant* variant = find_variant(session, workspace->program->form);
  workspace->next = variant->idle;
  variant->idle = workspace;
  fer_mutex_unlock(&session->lock);
}

fer_model* fer_session_model(const fer_session* session) { return session->usual.program->model; }
const fer_port* fer_session_outputs(const fer_session* session) { return session->outputs; }

const fer_carries* fer_session_carries(const fer_session* session) {
  return &session->usual.program->carries;
}

int fer_session_thread_count(const fer_session* session) {
  return fer_threads_count(session->threads);
}

size_t fer_session_node_count(const fer_session* session) {
  return session->usual.program->routines.step_count;
}

fer_placed_node fer_session_node_at(const fer_session* session, size_t index) {
  return fer_program_node_at(session->usual.program, index);
}

size_t fer_session_site_count(const fer_session* session) {
  return session->usual.program->sites.count;
}

fer_site fer_session_site_at(const fer_session* session, size_t index) {
  return session->usual.program->sites.items[index];
}

fer_status fer_session_pool_on(const fer_session* session, const fer_device* device,
                               fer_pool** out_pool) {
  const fer_sites* sites = &session->usual.program->sites;
  const bool is_host = device == NULL || device->backend->accelerator == NULL;
  for (size_t site = 0; site < sites->count; site++) {
    if (is_host || sites->items[site].device == device) {
      *out_pool = sites->items[site].pool;
      return FER_OK;
    }
  }
  return fer_fail(FER_INVALID_ARGUMENT, "the session does not use %s",
                  device != NULL ? device->name : "the host");
}
