/* Constant weights in the layout that a primitive wants. */
#ifndef FERRULE_BACKENDS_CPU_ONEDNN_WEIGHTS_H_
#define FERRULE_BACKENDS_CPU_ONEDNN_WEIGHTS_H_

#include "backends/cpu/onednn/primitive.h"

/* During reshape: gives the call's constant weights, which lie as `plain` says and need no
 * alignment, in the layout `wanted`. Calls that want the same layout share one copy. The address
 * is NULL while memory is only being estimated. */
FER_MUST_CHECK fer_status fer_onednn_pack_weights(fer_call* call, const fer_onednn_tensor* plain,
                                                  const_dnnl_memory_desc_t wanted,
                                                  const void** out_weights);

#endif
