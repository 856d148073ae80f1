#include "core/optimize/job.h"

#include <string.h>

#include "core/formats/data_file.h"
#include "core/graph/convert.h"
#include "core/graph/copy.h"

enum { MOST_UNSPILLED_BYTES = 16 << 20, SMALLEST_SPILLED = 32 << 10 };

fer_status fer_job_advance(fer_job* job, uint64_t steps) {
  const fer_optimize_settings* settings = job->settings;
  job->done = job->done + steps < job->total ? job->done + steps : job->total;
  if (!job->is_cancelled && settings->progress != NULL) {
    job->is_cancelled =
        settings->progress(settings->progress_context, job->stage, job->done, job->total) != 0;
  }
  return job->is_cancelled ? fer_fail(FER_CANCELLED, "the optimisation was cancelled") : FER_OK;
}

fer_status fer_job_begin(fer_job* job, const char* stage, uint64_t total) {
  job->stage = stage;
  job->done = 0;
  job->total = total;
  return fer_job_advance(job, 0);
}

fer_status fer_job_spill(fer_job* job, fer_tensor** tensor) {
  const size_t size = fer_tensor_bytes(*tensor);
  if ((*tensor)->mapped || (*tensor)->dtype == FER_STRING || size < SMALLEST_SPILLED) {
    return FER_OK;
  }
  if (job->unspilled_bytes + size <= MOST_UNSPILLED_BYTES) {
    job->unspilled_bytes += size;
    return FER_OK;
  }
  fer_draft_align(&job->spill, FER_ALIGNMENT);
  const uint64_t offset = job->spill.size;
  fer_draft_append(&job->spill, (*tensor)->data, size);
  fer_mapping* mapping = NULL;
  FER_TRY(fer_draft_map(&job->spill, job->pool, offset, &mapping));
  const fer_type type = fer_value_type(&(*tensor)->value);
  fer_tensor* mapped = NULL;
  const fer_status status = fer_tensor_of_bytes(job->pool, mapping, mapping->bytes, &type, &mapped);
  fer_release(mapping);
  FER_TRY(status);
  fer_release(*tensor);
  *tensor = mapped;
  return FER_OK;
}

fer_status fer_job_floats(fer_job* job, const fer_tensor* tensor, fer_tensor** out_floats) {
  FER_TRY(fer_tensor_new(job->pool, FER_FOR_WEIGHTS, FER_FLOAT32, &tensor->shape, out_floats));
  fer_convert(FER_FLOAT32, (*out_floats)->data, tensor->dtype, tensor->data, tensor->count);
  fer_tensor_drop_pages(tensor);
  return FER_OK;
}

static fer_status copy_ports(fer_module* module, int count, fer_port** ports) {
  const fer_port* originals = *ports;
  FER_TRY(fer_arena_new(&module->arena, count, ports));
  memcpy(*ports, originals, (size_t)count * sizeof *originals);
  return FER_OK;
}

fer_status fer_document_copy(const fer_job* job, const fer_document* document,
                             fer_document* out_copy) {
  *out_copy = *document;
  out_copy->module = NULL;
  FER_TRY(fer_module_new(job->pool, &out_copy->module));
  fer_module* module = out_copy->module;
  FER_TRY(fer_graph_copy(module, document->module->main, &module->main));
  FER_TRY(copy_ports(module, document->input_count, &out_copy->inputs));
  return copy_ports(module, document->output_count, &out_copy->outputs);
}

static void free_module(void* module) { fer_module_free(module); }

fer_status fer_job_copy(fer_job* job, const fer_document* document, fer_document* out_copy) {
  const fer_status status = fer_document_copy(job, document, out_copy);
  FER_TRY(fer_arena_defer(&job->arena, free_module, out_copy->module));
  return status;
}

fer_status fer_visit_nodes(const fer_graph* graph, fer_node_visitor visit, void* context) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    FER_TRY(visit(context, node));
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(fer_visit_nodes(attribute->graph, visit, context));
    }
  }
  return FER_OK;
}

static void count_constant(fer_constant_sizes* sizes, const fer_tensor* tensor) {
  const uint64_t size = tensor != NULL ? fer_tensor_bytes(tensor) : 0;
  sizes->total += size;
  sizes->largest = size > sizes->largest ? size : sizes->largest;
}

fer_constant_sizes fer_constant_sizes_of(const fer_document* document) {
  fer_constant_sizes sizes = {0};
  for (const fer_edge* edge = document->module->edges; edge != NULL; edge = edge->next_created) {
    count_constant(&sizes, edge->use_count > 0 ? edge->constant : NULL);
  }
  for (int index = 0; index < document->input_count; index++) {
    count_constant(&sizes, document->inputs[index].initializer);
  }
  return sizes;
}

fer_type fer_type_without_symbols(fer_type type) {
  for (int axis = 0; axis < type.shape.rank; axis++) {
    if (!fer_dim_is_known(type.shape.dims[axis])) {
      type.shape.dims[axis] = FER_DIM_UNKNOWN;
    }
  }
  return type;
}
