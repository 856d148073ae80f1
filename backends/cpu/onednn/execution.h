/* A primitive bound to one call, whose inputs are (x, weights, bias?, residual?). */
#ifndef FERRULE_BACKENDS_CPU_ONEDNN_EXECUTION_H_
#define FERRULE_BACKENDS_CPU_ONEDNN_EXECUTION_H_

#include "backends/cpu/onednn/primitive.h"

enum { FER_ONEDNN_MAX_ARGUMENTS = 6 };

typedef struct fer_onednn_execution {
  const_dnnl_primitive_t primitive; /* NULL if oneDNN does not take the call */
  fer_onednn_threadpool threadpool;
  dnnl_stream_t stream;
  int argument_count;
  dnnl_exec_arg_t arguments[FER_ONEDNN_MAX_ARGUMENTS];
  const void* packed_weights; /* NULL to read the operand */
  size_t scratch_offset;
  float scale;
  fer_activation late_activation; /* one that the primitive cannot apply */
} fer_onednn_execution;

/* During reshape. `problem` holds the tensors, the geometry, the activation and `packs_weights`;
 * this fills in the rest from the call, whose `operations` must be set. The product is multiplied
 * by `scale`. If oneDNN refuses, `primitive` stays NULL. */
FER_MUST_CHECK fer_status fer_onednn_prepare(fer_call* call, fer_onednn_problem* problem,
                                             float scale, fer_onednn_execution* execution);

/* Whether the call's tensors are neither empty nor too large for oneDNN's 32-bit offsets. */
bool fer_onednn_takes_sizes(const fer_call* call);

FER_MUST_CHECK fer_status fer_onednn_execute(fer_call* call, fer_onednn_execution* execution);

#endif
