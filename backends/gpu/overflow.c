#include "backends/gpu/overflow.h"

#include "backends/gpu/replay.h"
#include "core/base/checked.h"
#include "core/runtime/transfer.h"

/* What the boundary buffer holds besides tensors, at most, in units of the device's alignment. */
enum { SPARE_UNITS = 20 };

/* The imports come first, then the exports. */
static int crossing_slot(const fer_plan* plan, size_t index) {
  return index < plan->import_count ? plan->imports[index].slot
                                    : plan->exports[index - plan->import_count].wire->slot;
}

/* NULL unless it is on the host, and its contents are not known to the plan. */
static fer_tensor* staged_tensor(const fer_plan* plan, fer_value* const* slots, size_t index) {
  const void* known = index < plan->import_count
                          ? plan->imports[index].contents
                          : plan->exports[index - plan->import_count].fact.data;
  fer_tensor* tensor = fer_as_tensor(slots[crossing_slot(plan, index)]);
  return tensor != NULL && known == NULL && tensor->dtype != FER_STRING &&
                 fer_tensor_device(tensor) == NULL
             ? tensor
             : NULL;
}

static bool all_fit(const fer_plan* plan, const fer_device* device, fer_value* const* slots) {
  size_t size = SPARE_UNITS * device->alignment;
  bool stages_any = false;
  for (size_t index = 0; index < plan->import_count + plan->export_count; index++) {
    const fer_tensor* tensor = staged_tensor(plan, slots, index);
    stages_any = stages_any || tensor != NULL;
    size += tensor != NULL ? fer_round_up(fer_tensor_bytes(tensor), device->alignment) : 0;
  }
  return !stages_any || size <= device->largest_buffer;
}

static fer_status add_stand_in(const fer_call_context* context, const fer_tensor* tensor,
                               bool is_read, fer_arena* arena, fer_value** out_slot) {
  fer_tensor* stand_in = NULL;
  FER_TRY(fer_tensor_new_in(context->pool, context->site.pool, FER_FOR_ACTIVATIONS, tensor->dtype,
                            &tensor->shape, &stand_in));
  FER_TRY(fer_arena_defer(arena, fer_release, stand_in));
  *out_slot = &stand_in->value;
  return is_read ? fer_tensor_transfer(context->pool, stand_in, tensor, NULL) : FER_OK;
}

static fer_status run_on_stand_ins(fer_plan* plan, fer_room* room, fer_value* const* slots,
                                   fer_arena* arena) {
  const size_t count = plan->import_count + plan->export_count;
  int64_t slot_count = 0;
  for (size_t index = 0; index < count; index++) {
    slot_count = fer_max(slot_count, crossing_slot(plan, index) + 1);
  }
  fer_value** on_device = NULL;
  FER_TRY(fer_arena_new(arena, slot_count, &on_device));
  for (size_t index = 0; index < count; index++) {
    const int slot = crossing_slot(plan, index);
    const fer_tensor* tensor = staged_tensor(plan, slots, index);
    on_device[slot] = slots[slot];
    if (tensor != NULL) {
      FER_TRY(add_stand_in(&room->context, tensor, index < plan->import_count, arena,
                           &on_device[slot]));
    }
  }
  FER_TRY(fer_gpu_run_plan(plan, room, on_device));
  for (size_t index = plan->import_count; index < count; index++) {
    fer_tensor* tensor = staged_tensor(plan, slots, index);
    if (tensor != NULL) {
      FER_TRY(fer_tensor_transfer(room->context.pool, tensor,
                                  fer_as_tensor(on_device[crossing_slot(plan, index)]), NULL));
    }
  }
  return FER_OK;
}

fer_status fer_gpu_run_plan_of_any_size(fer_plan* plan, fer_room* room, fer_value* const* slots) {
  if (all_fit(plan, room->context.site.device, slots)) {
    return fer_gpu_run_plan(plan, room, slots);
  }
  fer_arena arena = fer_arena_make(room->context.pool, FER_FOR_SCRATCH);
  const fer_status status = run_on_stand_ins(plan, room, slots, &arena);
  fer_arena_clear(&arena);
  return status;
}
