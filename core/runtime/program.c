#include "core/runtime/program.h"

#include "core/graph/copy.h"
#include "core/passes/shape_arithmetic.h"
#include "core/runtime/evaluate.h"
#include "core/runtime/kernel_choice.h"
#include "core/runtime/registry.h"

typedef struct compilation {
  fer_program* program;
  fer_threads* threads;
} compilation;

static const fer_op* find_custom_op(void* context, const char* type) {
  return fer_registry_find(((const compilation*)context)->program->config.registry, type);
}

static bool has_kernel(void* context, fer_node* node) {
  (void)context;
  return fer_host_kernel_for(node) != NULL;
}

static fer_status evaluate(void* context, const fer_node* node, fer_tensor** out_tensors) {
  return fer_evaluate(node, fer_host_kernel_for(node), ((const compilation*)context)->threads,
                      out_tensors);
}

static bool upcasts(const fer_node* node) { return node->place->precision == FER_COMPUTE_UPCAST; }

static fer_status bind_inputs(const fer_program* program) {
  const fer_document* document = &program->model->document;
  for (int index = 0; index < document->input_count; index++) {
    const fer_port* port = &document->inputs[index];
    fer_edge* edge = program->module->main->inputs[index];
    edge->origin = port->name;
    edge->fact.type.shape = fer_input_form_shape(document, program->form, index);
    if (port->initializer != NULL && !program->form.open) {
      fer_edge* constant = NULL;
      FER_TRY(fer_edge_new_constant(program->module, port->name, port->initializer, &constant));
      fer_edge_replace(edge, constant);
    }
  }
  return FER_OK;
}

/* An accelerator's passes make only what the host can run too, so they serve all nodes. */
static fer_status rewrite_and_settle(const fer_program* program, const fer_compiler* compiler) {
  static const fer_pass expansion[] = {fer_expand_unclaimed, NULL};
  fer_module* module = program->module;
  const fer_sites* sites = &program->sites;
  if (compiler->optimize) {
    FER_TRY(fer_rewrite(compiler, module, fer_common_passes));
    FER_TRY(fer_rewrite(compiler, module, sites->items[sites->count - 1].device->backend->passes));
  }
  if (sites->count > 1) {
    FER_TRY(fer_rewrite(compiler, module, expansion));
  }
  FER_TRY(fer_mark_shape_arithmetic(module));
  FER_TRY(fer_settle_places(module->main, !program->config.forbid_fallback, compiler->report));
  return fer_report_status(compiler->report);
}

static fer_status compile(fer_program* program, fer_threads* threads, fer_report* report) {
  const fer_config* config = &program->config;
  compilation context = {program, threads};
  const fer_compiler compiler = {
      &context, !config->skip_optimization, report, find_custom_op, has_kernel, evaluate, upcasts,
      0};
  FER_TRY(fer_carries_find(&program->model->document, config, &program->arena, &program->carries));
  FER_TRY(fer_module_new(config->pool, &program->module));
  fer_module* module = program->module;
  FER_TRY(fer_graph_copy(module, program->model->document.module->main, &module->main));
  FER_TRY(bind_inputs(program));
  FER_TRY(fer_place_nodes(module, config, &program->arena, &program->sites));
  fer_prune(module);
  FER_TRY(fer_analyse(&compiler, module->main));
  FER_TRY(fer_report_status(report));
  fer_prune(module);
  FER_TRY(fer_carries_grow_in_place(&program->carries, &compiler, module));
  FER_TRY(fer_place_by_memory(module, &program->sites));
  FER_TRY(rewrite_and_settle(program, &compiler));
  FER_TRY(fer_routines_build(module, &program->routines));
  return fer_shared_cache_new(&module->arena, program->routines.step_count, false, &program->cache);
}

static void destroy_program(void* self) {
  fer_program* program = self;
  fer_model* model = program->model;
  fer_mutex_lock(&model->lock);
  for (fer_program** link = &model->programs; *link != NULL; link = &(*link)->next) {
    if (*link == program) {
      *link = program->next;
      break;
    }
  }
  fer_mutex_unlock(&model->lock);
  fer_module_free(program->module);
  fer_arena_clear(&program->arena);
  fer_free(program);
  fer_release(model);
}

static fer_program* find_alike(const fer_program* wanted) {
  fer_model* model = wanted->model;
  fer_mutex_lock(&model->lock);
  fer_program* found = model->programs;
  while (found != NULL && !(fer_input_forms_equal(found->form, wanted->form) &&
                            fer_configs_compile_alike(&found->config, &wanted->config) &&
                            fer_retain_if_alive(found))) {
    found = found->next;
  }
  fer_mutex_unlock(&model->lock);
  return found;
}

static fer_status compile_with_report(fer_program* program, fer_threads* threads,
                                      fer_report** out_report) {
  fer_report* report = NULL;
  FER_TRY(fer_report_new(program->config.pool, &report));
  const fer_status status = compile(program, threads, report);
  if (out_report != NULL && report->count > 0 && status != FER_OUT_OF_MEMORY) {
    *out_report = fer_retain(report);
  }
  fer_release(report);
  return status;
}

static fer_status find_or_compile(fer_model* model, const fer_config* config, fer_input_form form,
                                  fer_threads* threads, fer_program** out_program,
                                  fer_report** out_report) {
  fer_program* program = NULL;
  FER_TRY(fer_allocate(config->pool, sizeof *program, FER_FOR_GRAPH, (void*)&program));
  fer_object_init(&program->object, destroy_program);
  program->model = fer_retain(model);
  program->arena = fer_arena_make(config->pool, FER_FOR_GRAPH);
  program->form = form;
  fer_status status = fer_config_copy(config, &program->arena, &program->config);
  fer_program* alike = status == FER_OK ? find_alike(program) : NULL;
  if (status == FER_OK && alike == NULL) {
    status = compile_with_report(program, threads, out_report);
  }
  if (status != FER_OK || alike != NULL) {
    fer_release(program);
    program = alike;
  }
  *out_program = program;
  return status;
}

fer_status fer_program_get(fer_model* model, const fer_config* config, fer_input_form form,
                           fer_threads* threads, fer_program** out_program,
                           fer_report** out_report) {
  fer_meter meter;
  fer_meter_start(&meter);
  const fer_status status = find_or_compile(model, config, form, threads, out_program, out_report);
  fer_meter_stop(&meter);
  FER_TRY(status);
  fer_program* program = *out_program;
  const bool is_new = program->footprint.peak == 0;
  if (is_new) {
    program->footprint = meter;
    fer_mutex_lock(&model->lock);
    program->next = model->programs;
    model->programs = program;
    fer_mutex_unlock(&model->lock);
  }
  return FER_OK;
}

static const char* reason_for(const fer_node* node) {
  if (node->at_reshape) {
    return "shape arithmetic, done on the host once for each shape";
  }
  return fer_node_next_subgraph(node, NULL) != NULL ? "control flow, which the host directs"
                                                    : node->place->reason;
}

fer_placed_node fer_program_node_at(const fer_program* program, size_t index) {
  fer_step* step = program->routines.steps[index];
  const fer_node* node = step->node;
  return (fer_placed_node){
      .node = node->name,
      .op = node->op->type,
      .device = node->place->device->name,
      .kernel = node->at_reshape || step->shape_only
                    ? "shape"
                    : atomic_load_explicit(&step->label, memory_order_relaxed),
      .reason = reason_for(node),
  };
}
