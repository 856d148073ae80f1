#include "core/passes/passes.h"

/* clang-format off */
const fer_pass fer_common_passes[] = {
    NULL,
};
/* clang-format on */
