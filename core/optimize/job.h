/* What the steps of one optimisation share.
 *
 * Each step makes a new document from the one before, and all have the form that a reader gives.
 * Copies of one document number their edges alike, so tables by edge serve them all. */
#ifndef FERRULE_CORE_OPTIMIZE_JOB_H
#define FERRULE_CORE_OPTIMIZE_JOB_H

#include "core/base/file_writing.h"
#include "core/optimize/optimize.h"
#include "core/passes/passes.h"

typedef struct fer_job {
  const fer_optimize_settings* settings;
  const fer_document* source;
  bool reads_ncnn;
  bool writes_ncnn;
  fer_config config; /* the CPU, without the rewrites that would hide a fault of the same ones */
  fer_pool* pool;
  fer_arena arena;
  fer_threads* threads;

  const char* stage;
  uint64_t done;
  uint64_t total;
  bool is_cancelled;

  fer_draft spill;
  uint64_t unspilled_bytes;
} fer_job;

/* Each tells the application how far the job is, and fails once that has cancelled it. */
FER_MUST_CHECK fer_status fer_job_begin(fer_job* job, const char* stage, uint64_t total);
FER_MUST_CHECK fer_status fer_job_advance(fer_job* job, uint64_t steps);

/* Once new tensors have taken some megabytes, this moves each further large one to a file, and
 * replaces `*tensor` by a mapping of it. That is what keeps a job's memory bounded. */
FER_MUST_CHECK fer_status fer_job_spill(fer_job* job, fer_tensor** tensor);

/* A float32 copy, which the caller releases. */
FER_MUST_CHECK fer_status fer_job_floats(fer_job* job, const fer_tensor* tensor,
                                         fer_tensor** out_floats);

/* The copy has its own graph and ports, and borrows the rest. The caller frees its module, also
 * after a failure. */
FER_MUST_CHECK fer_status fer_document_copy(const fer_job* job, const fer_document* document,
                                            fer_document* out_copy);

/* The same, for a copy that lives as long as the job. */
FER_MUST_CHECK fer_status fer_job_copy(fer_job* job, const fer_document* document,
                                       fer_document* out_copy);

/* Calls `visit` for each node, those of subgraphs after their owner. It may edit the node, or
 * replace it by nodes in front of it, which are not visited. */
typedef fer_status (*fer_node_visitor)(void* context, fer_node* node);
fer_status fer_visit_nodes(const fer_graph* graph, fer_node_visitor visit, void* context);

/* The bytes of all the constants that are read, and of the largest. */
typedef struct fer_constant_sizes {
  uint64_t total;
  uint64_t largest;
} fer_constant_sizes;

fer_constant_sizes fer_constant_sizes_of(const fer_document* document);

/* `type`, with FER_DIM_UNKNOWN for each symbol, so that another module can have it. */
fer_type fer_type_without_symbols(fer_type type);

#endif
