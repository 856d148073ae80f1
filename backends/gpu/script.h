/* A plan's dispatches as commands, with the memory that they touch named by region, not by buffer.
 * It is written once for a plan, and holds whatever buffers a run then supplies. */
#ifndef FERRULE_BACKENDS_GPU_SCRIPT_H_
#define FERRULE_BACKENDS_GPU_SCRIPT_H_

#include "backends/gpu/driver.h"
#include "core/runtime/plan.h"

typedef enum fer_region_kind {
  FER_REGION_NONE, /* a binding that the shader does not touch */
  FER_REGION_WEIGHTS,
  FER_REGION_ARENA,
  FER_REGION_SCRATCH,
  FER_REGION_SLOT,
  FER_REGION_FAULT,
} fer_region_kind;

typedef struct fer_region {
  fer_region_kind kind;
  bool writes;
  int slot; /* an index into the script's `slots` */
  fer_gpu_buffer* weights;
  size_t offset;
  size_t size;
} fer_region;

/* A tensor from outside the stretch that some dispatch touches. */
typedef struct fer_script_slot {
  int slot;
  bool written;
} fer_script_slot;

typedef struct fer_script_line {
  fer_gpu_command command; /* without its ranges */
  fer_region regions[FER_GPU_MAX_BINDINGS];
  const fer_planned_call* call;
} fer_script_line;

typedef struct fer_script {
  fer_script_line* lines;
  size_t line_count;
  fer_script_slot* slots;
  size_t slot_count;
  bool can_fault;
} fer_script;

/* Uploads the constants that are bound, and compiles the pipelines. All lives in the plan's arena.
 */
fer_status fer_script_write(fer_plan* plan, const fer_call_context* context,
                            fer_script* out_script);

#endif
