/* Describing a model, its ports and its problems. */
#include "core/runtime/model.h"

#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/options.h"
#include "core/runtime/session.h"

_Static_assert(FER_PROBLEM_UNKNOWN_OPERATOR == FER_CAUSE_UNKNOWN_OPERATOR &&
                   FER_PROBLEM_UNSUPPORTED == FER_CAUSE_UNSUPPORTED &&
                   FER_PROBLEM_INVALID == FER_CAUSE_INVALID,
               "the public problem kinds are the core's causes");

fer_status fer_api_model_get_info(fer_model* model, fer_model_info* out_info) {
  const fer_document* document = &model->document;
  *out_info = (fer_model_info){
      .input_count = (uint64_t)document->input_count,
      .output_count = (uint64_t)document->output_count,
      .opset_count = document->opset_count,
      .property_count = document->property_count,
      .weight_size = document->weight_bytes,
      .version = document->version,
      .ir_version = document->ir_version,
      .name = document->graph_name,
      .domain = document->domain,
      .description = document->description,
      .graph_description = document->graph_description != NULL ? document->graph_description : "",
      .producer = document->producer,
      .producer_version = document->producer_version,
      .data_file_count = document->files.data_count,
  };
  return FER_OK;
}

static fer_status describe_port(const char* noun, const fer_port* ports, int count, uint64_t index,
                                fer_port_info* out_info) {
  FER_TRY(fer_entry_check_index(noun, index, (uint64_t)count));
  const fer_port* port = &ports[index];
  const fer_shape* shape = &port->type.shape;
  const bool has_rank = port->type.kind == FER_KIND_TENSOR && shape->rank != FER_RANK_UNKNOWN;
  *out_info = (fer_port_info){
      .name = port->name,
      .kind = (fer_value_kind)port->type.kind,
      .dtype = port->type.dtype,
      .key_dtype = port->type.key_dtype,
      .optional = port->type.optional,
      .has_default = port->initializer != NULL,
      .shape = has_rank ? shape->dims : NULL,
      .shape_count = has_rank ? (uint64_t)shape->rank : 0,
      .dimension_names = port->dim_names,
  };
  return FER_OK;
}

fer_status fer_api_model_get_input(fer_model* model, uint64_t index, fer_port_info* out_info) {
  const fer_document* document = &model->document;
  return describe_port("input", document->inputs, document->input_count, index, out_info);
}

fer_status fer_api_model_get_output(fer_model* model, uint64_t index, fer_port_info* out_info) {
  const fer_document* document = &model->document;
  return describe_port("output", document->outputs, document->output_count, index, out_info);
}

fer_status fer_api_session_get_output(fer_session* session, uint64_t index,
                                      fer_port_info* out_info) {
  const int count = fer_session_model(session)->document.output_count;
  return describe_port("output", fer_session_outputs(session), count, index, out_info);
}

fer_status fer_api_model_find_input(fer_model* model, const char* name, uint64_t* out_index) {
  int index = 0;
  FER_TRY(fer_model_input_index(model, name, &index));
  *out_index = (uint64_t)index;
  return FER_OK;
}

fer_status fer_api_model_find_output(fer_model* model, const char* name, uint64_t* out_index) {
  int index = 0;
  FER_TRY(fer_model_output_index(model, name, &index));
  *out_index = (uint64_t)index;
  return FER_OK;
}

fer_status fer_api_model_get_opset(fer_model* model, uint64_t index, const char** out_domain,
                                   int32_t* out_version) {
  FER_TRY(fer_entry_check_index("opset", index, model->document.opset_count));
  *out_domain = model->document.opsets[index].domain;
  *out_version = model->document.opsets[index].version;
  return FER_OK;
}

fer_status fer_api_model_get_property(fer_model* model, uint64_t index, const char** out_key,
                                      const char** out_value) {
  FER_TRY(fer_entry_check_index("property", index, model->document.property_count));
  *out_key = model->document.properties[index].key;
  *out_value = model->document.properties[index].value;
  return FER_OK;
}

fer_status fer_api_model_get_data_file(fer_model* model, uint64_t index, const char** out_path) {
  const fer_files* files = &model->document.files;
  FER_TRY(fer_entry_check_index("data file", index, files->data_count));
  *out_path = files->data_paths[index];
  return FER_OK;
}

fer_status fer_api_model_check(fer_model* model, fer_options* options, fer_report** out_report) {
  fer_config config = fer_options_config(options);
  config.bound_count = 0; /* a check reserves nothing */
  fer_session* session = NULL;
  const fer_status status = fer_session_new(model, &config, &session, out_report);
  if (status != FER_OK) {
    return *out_report != NULL ? FER_OK : status;
  }
  fer_release(session);
  return fer_report_new(model->pool, out_report);
}

fer_status fer_api_report_get_problem_count(fer_report* report, uint64_t* out_count) {
  *out_count = report->count;
  return FER_OK;
}

fer_status fer_api_report_get_problem(fer_report* report, uint64_t index,
                                      fer_problem_info* out_info) {
  FER_TRY(fer_entry_check_index("problem", index, report->count));
  const fer_problem* problem = report->problems[index];
  *out_info = (fer_problem_info){
      .kind = (fer_problem_kind)problem->cause,
      .opset = problem->opset,
      .op = problem->op,
      .domain = problem->domain,
      .count = problem->count,
      .node = problem->node,
      .message = problem->message,
      .suggestion = problem->suggestion,
  };
  return FER_OK;
}
