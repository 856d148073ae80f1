/* The dispatches that a call's reshape has listed, in `call->device_work`. */
#ifndef FERRULE_BACKENDS_GPU_DISPATCH_LIST_H_
#define FERRULE_BACKENDS_GPU_DISPATCH_LIST_H_

#include "backends/gpu/dispatch.h"

typedef struct fer_listed_dispatch {
  fer_dispatch dispatch;       /* with every size filled in */
  struct fer_gpu_offer* offer; /* see tuning.h; NULL unless it belongs to one of several ways */
  int way;
  struct fer_listed_dispatch* next;
} fer_listed_dispatch;

/* The device's copy of `size` bytes that stay at `data` as long as the call does. */
fer_status fer_gpu_share_bytes(fer_call* call, const void* data, size_t size,
                               fer_gpu_buffer** out_buffer);

#endif
