#include "backends/cpu/backend.h"

#include "backends/cpu/dense/fusion.h"
#include "backends/cpu/isa.h"
#include "backends/cpu/registry.h"
#include "core/base/machine.h"
#include "core/passes/arithmetic.h"
#include "core/passes/compact_weights.h"
#include "core/passes/linear.h"
#include "core/passes/quantised.h"

#ifdef FER_WITH_ONEDNN
#include "backends/cpu/onednn/bfloat16.h"
#endif

static fer_status open_device(fer_pool* pool, int index, fer_device** out_device) {
  if (index != 0) {
    return fer_fail(FER_DEVICE_FAILED, "there is no device \"cpu:%d\"; use \"cpu\"", index);
  }
  fer_device* device = NULL;
  FER_TRY(fer_allocate(pool, sizeof *device, FER_FOR_GRAPH, (void*)&device));
  fer_object_init(&device->object, fer_free);
  device->backend = &fer_cpu_backend;
  device->memory = fer_physical_memory();
  device->alignment = 1;
  device->largest_buffer = SIZE_MAX;
  fer_text_append(device->name, sizeof device->name, "cpu");
  fer_text_append(device->description, sizeof device->description, "%s",
                  fer_processor_name().chars);
  fer_text_append(device->features, sizeof device->features, "%s", fer_isa_name(fer_cpu_isa()));
#ifdef FER_WITH_ONEDNN
  fer_text_append(device->features, sizeof device->features, " onednn");
#endif
  *out_device = device;
  return FER_OK;
}

static const fer_pass passes[] = {
    // clang-format off
    fer_unsign_levels,
    fer_fuse_dequantised_operands,
    fer_fuse_integer_products,
    fer_fuse_norm_activations,
    fer_lay_out_channels_last,
    fer_keep_bytes,
    fer_tabulate_bytes,
    fer_fuse_matmul_operands,
    fer_fuse_epilogues,
    fer_fuse_compact_weights,
#ifdef FER_WITH_ONEDNN
    fer_narrow_to_bfloat16,
#endif
    fer_fuse_convolutions,
    fer_fuse_shuffles,
    fer_fuse_norm_skips,
    NULL,
    // clang-format on
};

const fer_backend fer_cpu_backend = {
    .name = "cpu",
    .open_device = open_device,
    .find_kernel = fer_cpu_find_kernel,
    .passes = passes,
};
