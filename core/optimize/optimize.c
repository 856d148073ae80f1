#include "core/optimize/optimize.h"

#include <math.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/formats/ncnn/reader.h"
#include "core/optimize/opsets.h"
#include "core/optimize/output.h"
#include "core/optimize/preparation.h"
#include "core/optimize/search.h"
#include "core/runtime/session.h"

typedef struct optimization {
  fer_job job;
  fer_output output;
  fer_document fixed; /* the source, with the inputs that the result has */
  fer_survey survey;
  fer_trial trial;
  fer_document rewritten;
  fer_weights weights;
  fer_model* written;
  fer_difference difference;
} optimization;

static fer_status check_request(const fer_job* job) {
  const fer_optimize_settings* settings = job->settings;
  if (job->writes_ncnn && !job->reads_ncnn) {
    return fer_fail(FER_UNSUPPORTED,
                    "only an ncnn model can be written as a .param; pnnx converts ONNX to ncnn");
  }
  if (job->writes_ncnn && (settings->weights != FER_STORE_AS_IS || settings->external_data)) {
    return fer_fail(FER_UNSUPPORTED,
                    "a .param has its weights in a .bin, as float32 or float16; write ONNX for "
                    "integer weights or external data");
  }
  if (settings->skips_comparison && isfinite(settings->max_error)) {
    return fer_fail(FER_INVALID_ARGUMENT, "a bound on the error needs the comparison");
  }
  if (job->source->skipped_attribute != NULL) {
    return fer_fail(FER_UNSUPPORTED,
                    "the attribute \"%.200s\" is a list of tensors, graphs or types, and would be "
                    "lost",
                    job->source->skipped_attribute);
  }
  return FER_OK;
}

static fer_status start_job(fer_job* job) {
  const fer_config* given = &job->settings->config;
  const fer_config config = {.host_backend = given->host_backend,
                             .cpu_kernels = given->cpu_kernels,
                             .threads = given->threads,
                             .pool = job->pool,
                             .registry = given->registry,
                             .skip_optimization = true};
  FER_TRY(fer_config_copy(&config, &job->arena, &job->config));
  const int64_t threads = given->threads != 0 ? given->threads : fer_usable_cpu_count();
  FER_TRY(fer_threads_new(job->pool, (int)fer_min(threads, FER_MAX_THREADS), &job->threads));
  return fer_arena_defer(&job->arena, fer_release, job->threads);
}

/* An unknown ncnn layer can only be handed on to ncnn, and only if the .bin adds up without it. */
static fer_status check_source(optimization* self) {
  fer_job* job = &self->job;
  FER_TRY(fer_job_begin(job, "checking", 1));
  FER_TRY(fer_job_copy(job, job->source, &self->fixed));
  FER_TRY(fer_fix_inputs(job, &self->fixed));
  FER_TRY(fer_survey_document(job, &self->fixed, &self->survey));
  if (job->reads_ncnn && self->survey.obstacle != NULL &&
      (!job->writes_ncnn || job->source->lacks_weights)) {
    return fer_fail(FER_UNSUPPORTED, "%s", self->survey.obstacle);
  }
  return job->source->lacks_weights
             ? fer_fail(FER_UNSUPPORTED,
                        "the .bin has weights of a custom layer, which would be lost")
             : FER_OK;
}

static fer_status run_source(optimization* self) {
  fer_job* job = &self->job;
  self->trial.failure =
      job->settings->skips_comparison ? "the comparison is off" : self->survey.obstacle;
  if (self->trial.failure == NULL) {
    FER_TRY(fer_job_begin(job, "running the source", 1));
    FER_TRY(fer_trial_begin(job, &self->fixed, &self->trial));
  }
  if (self->trial.failure != NULL && isfinite(job->settings->max_error)) {
    return fer_fail(self->survey.obstacle != NULL ? FER_UNSUPPORTED : FER_INVALID_INPUT,
                    "the error cannot be bounded: %s", self->trial.failure);
  }
  return FER_OK;
}

static fer_status rewrite_and_shrink(optimization* self) {
  fer_job* job = &self->job;
  FER_TRY(fer_job_copy(job, &self->fixed, &self->rewritten));
  FER_TRY(job->writes_ncnn ? fer_rewrite_as_ncnn(job, &self->survey, &self->rewritten)
                           : fer_rewrite_as_onnx(job, &self->survey, &self->rewritten));
  FER_TRY(fer_weights_find(job, &self->rewritten, &self->weights));
  const bool searches = isfinite(job->settings->max_error) && self->weights.count > 0;
  return searches ? fer_meet_error_bound(job, &self->trial, &self->weights) : FER_OK;
}

static fer_status write_drafts(optimization* self) {
  fer_document document;
  fer_status status = fer_weights_apply(&self->job, &self->weights, &document);
  if (status == FER_OK) {
    status = fer_output_write(&self->output, &document);
  }
  fer_module_free(document.module);
  return status;
}

static fer_status check_drafts(optimization* self) {
  fer_job* job = &self->job;
  FER_TRY(fer_job_begin(job, "running the result", 1));
  FER_TRY(fer_output_read(&self->output, &self->written));
  fer_survey survey;
  FER_TRY(fer_survey_document(job, &self->written->document, &survey));
  return self->trial.failure != NULL
             ? FER_OK
             : fer_trial_compare(job, &self->trial, &self->written->document, &self->difference);
}

/* ---- Figures ---- */

static fer_status count_node(void* count, fer_node* node) {
  (void)node;
  ++*(uint64_t*)count;
  return FER_OK;
}

static fer_status estimate_with(optimization* self, const fer_config* config, fer_model* model,
                                uint64_t* out_total) {
  const fer_document* fixed = &self->fixed;
  fer_input_shape_entry* shapes = NULL;
  size_t count = 0;
  FER_TRY(fer_arena_new(&self->job.arena, fixed->required_input_count, &shapes));
  for (int index = 0; index < fixed->required_input_count; index++) {
    const fer_port* port = &fixed->inputs[index];
    const fer_tensor* sample =
        self->trial.failure == NULL ? fer_as_tensor(self->trial.inputs[index]) : NULL;
    if (sample != NULL || fer_shape_is_known(&port->type.shape)) {
      shapes[count++] =
          (fer_input_shape_entry){port->name, sample != NULL ? sample->shape : port->type.shape};
    }
  }
  fer_session* session = NULL;
  fer_memory_estimate estimate = {0};
  FER_TRY(fer_session_new(model, config, &session, NULL));
  const fer_status status = fer_session_estimate_memory(session, shapes, count, &estimate);
  fer_release(session);
  *out_total = estimate.total;
  return status;
}

/* A session may have to copy the weights. The limit has it give up, and leave the figure open. */
static fer_status measure_model(optimization* self, fer_model* model, fer_model_figures* figures) {
  enum { LARGEST_TENSORS = 2, ALLOWANCE = 192 << 20 };
  const fer_document* document = &model->document;
  *figures = (fer_model_figures){.size = document->files.size};
  FER_TRY(fer_visit_nodes(document->module->main, count_node, &figures->node_count));
  const uint64_t limit = ALLOWANCE + (LARGEST_TENSORS * fer_constant_sizes_of(document).largest);
  const uint64_t given = fer_pool_get_stats(self->job.pool).limit;
  fer_config config = self->job.config;
  config.skip_optimization = false;
  FER_TRY(fer_pool_new(NULL, given != 0 && given < limit ? given : limit, &config.pool));
  if (estimate_with(self, &config, model, &figures->memory) == FER_OK) {
    figures->memory += (uint64_t)model->footprint.held;
  }
  fer_release(config.pool);
  return fer_job_advance(&self->job, 1);
}

static fer_status keep_text(fer_arena* arena, const char* text, const char** out_text) {
  text = text != NULL ? text : "";
  return fer_arena_copy_text(arena, text, strlen(text), out_text);
}

static fer_status describe(optimization* self, fer_model* source, fer_arena* arena,
                           fer_optimize_result* result) {
  FER_TRY(fer_job_begin(&self->job, "estimating memory", 2));
  FER_TRY(measure_model(self, source, &result->before));
  FER_TRY(measure_model(self, self->written, &result->after));
  const fer_draft* data = &self->output.data;
  result->opset = fer_default_opset(&self->written->document);
  result->difference = self->difference;
  FER_TRY(keep_text(arena, data->is_open ? data->path : NULL, &result->data_path));
  FER_TRY(keep_text(arena, self->trial.failure, &result->not_compared));
  FER_TRY(fer_arena_new(arena, self->weights.count, &result->weights));
  for (; result->weight_count < self->weights.count; result->weight_count++) {
    const fer_weight* weight = self->weights.items[result->weight_count];
    fer_stored_weight* stored = &result->weights[result->weight_count];
    stored->format = weight->format;
    stored->is_raised = weight->format != weight->wanted;
    FER_TRY(keep_text(arena, weight->layer, &stored->layer));
  }
  return FER_OK;
}

static fer_status perform(optimization* self, const char* path) {
  fer_job* job = &self->job;
  FER_TRY(check_request(job));
  FER_TRY(start_job(job));
  FER_TRY(fer_output_open(job, path, &self->output));
  FER_TRY(fer_draft_open(&job->spill, path));
  FER_TRY(check_source(self));
  FER_TRY(run_source(self));
  FER_TRY(rewrite_and_shrink(self));
  FER_TRY(write_drafts(self));
  const fer_status status = check_drafts(self);
  if (status != FER_OK) {
    return status == FER_CANCELLED ? status : fer_fail_within(status, "checking the result");
  }
  if (self->difference.error > job->settings->max_error) {
    return fer_fail(
        FER_UNSUPPORTED,
        "the error is %.3g even with all weights as they were, which is above the bound "
        "of %.3g",
        self->difference.error, job->settings->max_error);
  }
  return FER_OK;
}

fer_status fer_optimize(fer_model* model, const fer_optimize_settings* settings, const char* path,
                        fer_arena* arena, fer_optimize_result* out_result) {
  *out_result = (fer_optimize_result){0};
  fer_pool* pool = settings->config.pool != NULL ? settings->config.pool : model->pool;
  optimization* self = NULL;
  FER_TRY(fer_allocate(pool, sizeof *self, FER_FOR_GRAPH, (void*)&self));
  fer_job* job = &self->job;
  job->settings = settings;
  job->source = &model->document;
  job->reads_ncnn = fer_ncnn_is_document(job->source);
  job->writes_ncnn = fer_ncnn_is_param_path(path);
  job->pool = pool;
  job->arena = fer_arena_make(pool, FER_FOR_GRAPH);
  fer_status status = perform(self, path);
  if (status == FER_OK) {
    status = describe(self, model, arena, out_result);
  }
  if (status == FER_OK) {
    status = fer_output_publish(&self->output);
  }
  fer_arena_clear(&job->arena);
  fer_output_close(&self->output);
  fer_draft_close(&job->spill);
  fer_free(self);
  fer_pool_drop_cache(pool);
  return status;
}
