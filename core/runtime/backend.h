/* What the runtime needs of a kind of device. It names none: capi/ hands it the list. */
#ifndef FERRULE_CORE_RUNTIME_BACKEND_H_
#define FERRULE_CORE_RUNTIME_BACKEND_H_

#include "core/passes/passes.h"
#include "core/runtime/kernel.h"

typedef struct fer_backend fer_backend;

typedef struct fer_device {
  fer_object object;
  const fer_backend* backend;
  char name[32];         /* "cpu", "vulkan:0" */
  char description[256]; /* the processor's or the driver's own name for it */
  char features[512];    /* words between spaces */
  uint64_t memory;       /* bytes */
} fer_device;

typedef enum fer_precision {
  FER_COMPUTE_FP32,
  FER_COMPUTE_FP16,
  FER_COMPUTE_BF16,
  FER_COMPUTE_FAST,
} fer_precision;

/* Where and how a node runs. A session has one of each that it uses, so pointers can be compared.
 */
typedef struct fer_place {
  fer_device* device;
  fer_precision precision;
  const char* reason;
} fer_place;

struct fer_backend {
  const char* name; /* "cpu", "vulkan" */

  /* Fails with FER_DEVICE_FAILED, saying why, if there is no such device. */
  fer_status (*open_device)(fer_pool* pool, int index, fer_device** out_device);

  /* The kernel for an analysed node, or NULL. */
  const fer_kernel* (*find_kernel)(const fer_place* place, const fer_node* node);

  /* Its own fusions and layout, NULL-terminated. They follow the common passes. */
  const fer_pass* passes;
};

#endif
