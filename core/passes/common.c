#include "core/passes/passes.h"
#include "core/passes/simplify.h"

/* clang-format off */
const fer_pass fer_common_passes[] = {
    fer_drop_no_ops,
    fer_merge_duplicates,
    fer_fix_reshape_targets,
    fer_merge_reshapes,
    fer_merge_transposes,
    NULL,
};
/* clang-format on */
