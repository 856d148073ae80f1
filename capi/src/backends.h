/* The backends of this build. */
#ifndef FERRULE_CAPI_SRC_BACKENDS_H_
#define FERRULE_CAPI_SRC_BACKENDS_H_

#include "core/runtime/backend.h"

/* NULL-terminated. The host's comes first, and the others follow from the most preferred. */
extern const fer_backend* const fer_backends[];

static inline const fer_backend* fer_host_backend(void) { return fer_backends[0]; }

#endif
