/* Custom operators that are defined by callbacks, and what those callbacks are given. */
#ifndef FERRULE_CAPI_SRC_OP_CALL_H_
#define FERRULE_CAPI_SRC_OP_CALL_H_

#include "core/runtime/kernel.h"
#include "ferrule.h"

typedef struct fer_callbacks {
  fer_op_callback shape;
  fer_op_create_callback create;
  fer_op_callback reshape;
  fer_op_callback run;
  fer_release_callback destroy;
  fer_release_callback release;
  void* context;
} fer_callbacks;

/* The rows of one such operator. `op.detail` points back here. */
typedef struct fer_callback_op {
  fer_op op;
  fer_kernel kernel;
  fer_callbacks callbacks;
} fer_callback_op;

/* Fills in the rows. `type` is not copied. */
void fer_callback_op_init(fer_callback_op* self, const char* type, bool dynamic,
                          const fer_callbacks* callbacks);

typedef enum fer_step {
  FER_STEP_SHAPE = 1 << 0,
  FER_STEP_CREATE = 1 << 1,
  FER_STEP_RESHAPE = 1 << 2,
  FER_STEP_RUN = 1 << 3,
} fer_step;

struct fer_op_call {
  fer_step step;
  const fer_node* node;
  const fer_inference* inference; /* in the shape step */
  fer_call* call;                 /* in the reshape and run steps */
  fer_arena arena;                /* lasts for the callback */
};

/* The status to report for a callback's. If the thread's status is still FER_OK, as it was set to
 * before the call, this also supplies a message. */
fer_status fer_callback_failure(fer_status status);

/* Fails if `type` contradicts what the shape rule gave for that output while loading. */
fer_status fer_op_call_check_output(const fer_node* node, int index, const fer_type* type);

/* Fills a zeroed record, which then borrows `shape`. */
void fer_op_call_describe(fer_dtype dtype, const fer_shape* shape, void* data,
                          fer_operand_info* out_info);

static inline bool fer_op_call_is_dynamic(const fer_op_call* call) {
  return (call->node->op->flags & FER_OP_DYNAMIC) != 0;
}

#endif
