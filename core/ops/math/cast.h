/* The attributes of Cast that say how it rounds to an 8-bit float. */
#ifndef FERRULE_CORE_OPS_MATH_CAST_H_
#define FERRULE_CORE_OPS_MATH_CAST_H_

#include "core/graph/attribute.h"
#include "core/graph/narrow_float.h"

typedef struct fer_cast_mode {
  bool saturate;
  fer_rounding rounding;
} fer_cast_mode;

FER_MUST_CHECK fer_status fer_cast_mode_of(const fer_node* node, fer_cast_mode* out_mode);

#endif
