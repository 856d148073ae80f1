#include "backends/gpu/replay.h"

#include <inttypes.h>
#include <string.h>

#include "backends/gpu/dispatch.h"
#include "backends/gpu/performance.h"
#include "backends/gpu/transfer.h"

static void exchange_with_host(const fer_performance* performance, const fer_room* room,
                               fer_value* const* slots, bool downloads) {
  fer_gpu* gpu = performance->gpu;
  for (size_t index = 0; index < performance->script.slot_count; index++) {
    const fer_slot_binding* binding = &performance->slots[index];
    const fer_script_slot* slot = &performance->script.slots[index];
    if (binding->staged && slot->written == downloads) {
      char* staged = (char*)((fer_gpu_buffer*)room->staging.memory)->mapped + binding->range.offset;
      void* host = fer_as_tensor(slots[slot->slot])->data;
      memcpy(downloads ? host : staged, downloads ? staged : host, binding->range.size);
      atomic_fetch_add(downloads ? &gpu->device.bytes_downloaded : &gpu->device.bytes_uploaded,
                       binding->range.size);
    }
  }
}

static fer_gpu_fault* staged_fault(const fer_performance* performance, const fer_room* room) {
  char* staging = ((fer_gpu_buffer*)room->staging.memory)->mapped;
  return (fer_gpu_fault*)(staging + fer_performance_fault_offset(performance));
}

static fer_status check_fault(const fer_plan* plan, const fer_gpu_fault* fault) {
  for (size_t index = 0; fault->reporter != 0 && index < plan->call_count; index++) {
    const fer_call* call = &plan->calls[index].call;
    if (call->node->step_index + 1 == fault->reporter) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "index %" PRId64 " is out of range for %s, where the last is %" PRId64,
                           fault->index, fer_shape_text(&call->inputs[0].shape).chars,
                           (int64_t)fault->size - 1);
    }
  }
  return FER_OK;
}

static fer_status add_to_profile(const fer_performance* performance, const fer_act* act,
                                 const fer_call_context* context, int64_t start) {
  int64_t* times = NULL;
  FER_TRY(fer_allocate(context->pool, act->command_count * sizeof *times, FER_FOR_SCRATCH,
                       (void*)&times));
  fer_gpu* gpu = performance->gpu;
  const fer_status status = gpu->driver->read_times(gpu, act->recording, times);
  for (size_t index = 0; status == FER_OK && index < act->command_count; index++) {
    const size_t command = act->first_command + index;
    if (performance->commands[command].pipeline != NULL) {
      const size_t position = command - performance->upload_count;
      const fer_script_line* line = &performance->script.lines[position];
      const bool starts_call = position == 0 || line[-1].call != line->call;
      fer_control_account(context->control, line->call->step->index,
                          starts_call ? &line->call->call : NULL, start, times[index]);
    }
    start += times[index];
  }
  fer_free(times);
  return status;
}

static fer_status perform_timed(const fer_performance* performance, const fer_act* act,
                                const fer_call_context* context) {
  fer_gpu* gpu = performance->gpu;
  FER_TRY(fer_control_check(context->control));
  const int64_t start = fer_now();
  FER_TRY(gpu->driver->submit(gpu, act->recording));
  FER_TRY(gpu->driver->wait(gpu, act->recording));
  return add_to_profile(performance, act, context, start);
}

static fer_status perform_in_turn(const fer_performance* performance,
                                  const fer_call_context* context) {
  for (size_t index = 0; index < performance->act_count; index++) {
    FER_TRY(perform_timed(performance, &performance->acts[index], context));
  }
  return FER_OK;
}

/* Each act is submitted before the one ahead of it is waited for, so the device never idles. */
static fer_status perform_in_stream(const fer_performance* performance,
                                    const fer_call_context* context) {
  fer_gpu* gpu = performance->gpu;
  fer_status status = FER_OK;
  size_t submitted = 0;
  for (size_t waited = 0;; waited++) {
    while (status == FER_OK && submitted < performance->act_count && submitted < waited + 2) {
      status = fer_control_check(context->control);
      if (status == FER_OK) {
        status = gpu->driver->submit(gpu, performance->acts[submitted].recording);
      }
      submitted += status == FER_OK;
    }
    if (waited == submitted) {
      return status;
    }
    const fer_status outcome = gpu->driver->wait(gpu, performance->acts[waited].recording);
    status = outcome != FER_OK ? outcome : status;
  }
}

/* Brings the recordings up to date, and stages what they read of the host's. */
static fer_status begin(fer_plan* plan, fer_room* room, fer_value* const* slots,
                        fer_performance_mode mode, fer_performance** out_performance) {
  FER_TRY(fer_gpu_check_process((const fer_gpu*)room->context.site.device));
  FER_TRY(fer_performance_prepare(plan, room, slots, mode, out_performance));
  exchange_with_host(*out_performance, room, slots, false);
  if ((*out_performance)->script.can_fault) {
    *staged_fault(*out_performance, room) = (fer_gpu_fault){0};
  }
  return FER_OK;
}

fer_status fer_gpu_run_plan(fer_plan* plan, fer_room* room, fer_value* const* slots) {
  const fer_call_context* context = &room->context;
  fer_performance* performance = NULL;
  FER_TRY(begin(plan, room, slots,
                context->control->profile != NULL ? FER_PERFORM_TIMED : FER_PERFORM_PLAINLY,
                &performance));
  FER_TRY(performance->mode == FER_PERFORM_TIMED ? perform_in_turn(performance, context)
                                                 : perform_in_stream(performance, context));
  if (performance->script.can_fault) {
    FER_TRY(check_fault(plan, staged_fault(performance, room)));
  }
  exchange_with_host(performance, room, slots, true);
  return FER_OK;
}

fer_status fer_gpu_enqueue_plan(fer_plan* plan, fer_room* room, fer_value* const* slots,
                                void* sync) {
  fer_performance* performance = NULL;
  FER_TRY(begin(plan, room, slots, FER_PERFORM_QUEUED, &performance));
  fer_gpu* gpu = performance->gpu;
  return gpu->driver->enqueue(gpu, performance->acts->recording, sync);
}

fer_status fer_gpu_await_plan(fer_plan* plan, fer_room* room, int64_t timeout) {
  const fer_performance* performance = plan->device_work;
  fer_gpu* gpu = performance->gpu;
  FER_TRY(fer_gpu_check_process(gpu));
  FER_TRY(gpu->driver->await(gpu, performance->acts->recording, timeout));
  return performance->script.can_fault ? check_fault(plan, staged_fault(performance, room))
                                       : FER_OK;
}
