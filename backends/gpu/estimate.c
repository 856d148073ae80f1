#include "backends/gpu/estimate.h"

#include "backends/gpu/dispatch_list.h"
#include "backends/gpu/performance.h"
#include "backends/gpu/transfer.h"
#include "core/base/meter.h"

/* For the start of the boundary buffer, and for the padding of each tensor in it. */
enum { SPARE_BYTES = 1024, TENSOR_PADDING = 16 };

static fer_status count_dispatch(fer_planned_call* planned, const fer_dispatch* dispatch) {
  fer_meter_count(FER_FOR_PLANS,
                  sizeof(fer_script_line) + sizeof(fer_gpu_command) + sizeof(fer_act));
  for (int index = 0; index < dispatch->program.shader->binding_count; index++) {
    const fer_binding* binding = &dispatch->bindings[index];
    if (binding->kind == FER_BIND_INPUT &&
        planned->addresses[binding->index].home == FER_HOME_FIXED) {
      const fer_operand* fixed = &planned->call.inputs[binding->index];
      fer_gpu_buffer* buffer = NULL;
      FER_TRY(fer_gpu_share_bytes(&planned->call, fixed->data, fer_operand_bytes(fixed), &buffer));
    }
  }
  return FER_OK;
}

fer_status fer_gpu_count_plan(fer_plan* plan, const fer_device* device, size_t crossing_size,
                              size_t* out_staging_size) {
  for (size_t index = 0; index < plan->call_count; index++) {
    fer_planned_call* planned = &plan->calls[index];
    for (const fer_listed_dispatch* listed = planned->call.device_work; listed != NULL;
         listed = listed->next) {
      FER_TRY(count_dispatch(planned, &listed->dispatch));
    }
  }
  const size_t tensor_count = plan->import_count + plan->export_count;
  const size_t boundary_size =
      SPARE_BYTES + crossing_size + ((tensor_count + 1) * (device->alignment + TENSOR_PADDING));
  /* The staging buffer mirrors the boundary buffer, and weights pass through one of their own. */
  *out_staging_size = (2 * boundary_size) + FER_GPU_LARGE_STAGING;
  return FER_OK;
}
