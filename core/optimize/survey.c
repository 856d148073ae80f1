/* Analyses a copy as a session would, without rewrites. Analysis replaces edges, but whatever reads
 * one follows it, so a reader that is added to each edge of the file ends up at its type. */
#include <string.h>

#include "core/ops/ncnn/layer.h"
#include "core/optimize/preparation.h"
#include "core/runtime/input_form.h"
#include "core/runtime/kernel_choice.h"
#include "core/runtime/placement.h"
#include "core/runtime/registry.h"

static const fer_op* find_custom_op(void* context, const char* type) {
  return fer_registry_find(((const fer_job*)context)->config.registry, type);
}

static bool has_kernel(void* context, fer_node* node) {
  (void)context;
  return fer_host_kernel_for(node) != NULL;
}

static fer_status analyse(fer_job* job, fer_module* module, fer_report* report, fer_type** types) {
  const size_t count = module->edge_count;
  fer_use* readers = NULL;
  FER_TRY(fer_arena_new(&module->arena, count, &readers));
  FER_TRY(fer_arena_new(&job->arena, count, types));
  for (fer_edge* edge = module->edges; edge != NULL; edge = edge->next_created) {
    if (edge->use_count > 0 || edge->producer == NULL) {
      fer_use_set(&readers[edge->id], edge);
    }
  }
  fer_sites sites = {0};
  FER_TRY(fer_place_nodes(module, &job->config, &job->arena, &sites));
  const fer_compiler compiler = {
      .context = job, .report = report, .find_custom_op = find_custom_op, .has_kernel = has_kernel};
  FER_TRY(fer_analyse(&compiler, module->main));
  for (size_t id = 0; id < count; id++) {
    const fer_type unknown = {.shape.rank = FER_RANK_UNKNOWN};
    const fer_edge* edge = readers[id].edge;
    (*types)[id] = edge != NULL ? fer_type_without_symbols(edge->fact.type) : unknown;
  }
  return FER_OK;
}

static fer_status judge(fer_job* job, const fer_report* report, fer_survey* survey) {
  const fer_status status = fer_report_status(report);
  for (size_t index = 0; index < report->count; index++) {
    if (report->problems[index]->cause == FER_CAUSE_INVALID) {
      return status;
    }
  }
  const char* message = fer_error_current()->message;
  return status == FER_OK
             ? FER_OK
             : fer_arena_copy_text(&job->arena, message, strlen(message), &survey->obstacle);
}

static fer_status survey_in_form(fer_job* job, const fer_document* document, fer_input_form form,
                                 fer_survey* out_survey) {
  *out_survey = (fer_survey){0};
  fer_report* report = NULL;
  FER_TRY(fer_report_new(job->pool, &report));
  fer_document copy;
  fer_status status = fer_document_copy(job, document, &copy);
  for (int index = 0; status == FER_OK && index < document->input_count; index++) {
    fer_edge* edge = copy.module->main->inputs[index];
    edge->origin = document->inputs[index].name;
    edge->fact.type.shape = fer_input_form_shape(document, form, index);
  }
  if (status == FER_OK) {
    status = analyse(job, copy.module, report, &out_survey->types);
  }
  if (status == FER_OK) {
    status = judge(job, report, out_survey);
  }
  fer_module_free(copy.module);
  fer_release(report);
  return status;
}

/* If the ranks that the ncnn reader guessed for some inputs do not work out, others may. */
fer_status fer_survey_document(fer_job* job, const fer_document* document, fer_survey* out_survey) {
  const fer_status status = survey_in_form(job, document, (fer_input_form){0}, out_survey);
  if (status != FER_INVALID_MODEL) {
    return status;
  }
  const fer_error error = *fer_error_current();
  for (int rank = 1; rank <= FER_NCNN_MAX_RANK; rank++) {
    const fer_input_form form = fer_input_form_of_rank(document, rank);
    if (form.ranks != 0 && survey_in_form(job, document, form, out_survey) == FER_OK) {
      return FER_OK;
    }
  }
  *fer_error_current() = error;
  return status;
}
