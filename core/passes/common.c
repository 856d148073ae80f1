#include "core/passes/arithmetic.h"
#include "core/passes/caches.h"
#include "core/passes/compact_weights.h"
#include "core/passes/linear.h"
#include "core/passes/passes.h"
#include "core/passes/simplify.h"

/* clang-format off */
const fer_pass fer_common_passes[] = {
    fer_gather_compact_rows,
    fer_merge_casts,
    fer_simplify_arithmetic,
    fer_drop_no_ops,
    fer_merge_duplicates,
    fer_fix_reshape_targets,
    fer_fuse_group_norms,
    fer_merge_reshapes,
    fer_merge_transposes,
    fer_fuse_layer_norms,
    fer_fuse_gated_activations,
    fer_fuse_attention,
    fer_read_caches_in_place,
    fer_fold_padding,
    fer_fold_channel_affine,
    NULL,
};
/* clang-format on */
