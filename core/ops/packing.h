/* What kernels share with the rules of Pack and Unpack. */
#ifndef FERRULE_CORE_OPS_PACKING_H_
#define FERRULE_CORE_OPS_PACKING_H_

#include "core/ops/op.h"

/* Groups of `group_size` digits in `radix` become codes of `width` bits, laid end to end. */
typedef struct fer_packing {
  int64_t radix;
  int64_t group_size;
  int64_t code_limit; /* radix to the power of group_size */
  int width;
} fer_packing;

fer_status fer_read_packing(const fer_node* node, fer_packing* out_packing);

#endif
