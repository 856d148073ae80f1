#include <inttypes.h>
#include <string.h>

#include "backends/gpu/dispatch_list.h"
#include "backends/gpu/transfer.h"
#include "core/base/checked.h"
#include "core/base/meter.h"
#include "core/runtime/call.h"
#include "core/runtime/shared_cache.h"

static fer_gpu* gpu_of(const fer_call* call) { return (fer_gpu*)call->context->site.device; }

static fer_status fail_at_limit(const fer_call* call, const char* what, uint64_t needed,
                                uint64_t limit) {
  return fer_node_fail(call->node, FER_UNSUPPORTED,
                       "at these shapes it needs %" PRIu64 " %s, and %s allows %" PRIu64
                       "; use smaller inputs, or give the node to the CPU in the device map",
                       needed, what, gpu_of(call)->device.name, limit);
}

static size_t whole_size(const fer_call* call, const fer_binding* binding) {
  if (binding->kind == FER_BIND_INPUT || binding->kind == FER_BIND_OUTPUT) {
    const fer_operand* operand = binding->kind == FER_BIND_INPUT
                                     ? fer_call_input(call, binding->index)
                                     : fer_call_output(call, binding->index);
    return operand != NULL ? fer_operand_bytes(operand) : 0;
  }
  if (binding->kind == FER_BIND_FAULT) {
    return sizeof(fer_gpu_fault);
  }
  if (binding->kind == FER_BIND_WEIGHTS) {
    return binding->weights->size;
  }
  return binding->kind == FER_BIND_SCRATCH ? call->scratch_size : 0;
}

static fer_status settle_binding(const fer_call* call, fer_binding* binding) {
  const size_t whole = whole_size(call, binding);
  const size_t rest = binding->offset < whole ? whole - binding->offset : 0;
  binding->size = binding->size == 0 || binding->size > rest ? rest : binding->size;
  if (binding->size == 0) {
    binding->kind = FER_BIND_NOTHING;
  }
  const uint64_t limit = gpu_of(call)->limits.binding_size;
  return binding->size <= limit ? FER_OK
                                : fail_at_limit(call, "bytes in one binding", binding->size, limit);
}

static fer_status check_limits(const fer_call* call, const fer_dispatch* dispatch) {
  const fer_gpu_limits* limits = &gpu_of(call)->limits;
  const uint32_t* constants = dispatch->program.constants;
  const uint64_t group_size = (uint64_t)constants[0] * constants[1] * constants[2];
  const uint64_t bindings = (uint64_t)dispatch->program.shader->binding_count;
  if (group_size > limits->group_size) {
    return fail_at_limit(call, "invocations in a group", group_size, limits->group_size);
  }
  for (int axis = 0; axis < 3; axis++) {
    if (dispatch->groups[axis] > limits->group_count) {
      return fail_at_limit(call, "groups on one axis", dispatch->groups[axis], limits->group_count);
    }
  }
  return bindings <= limits->bindings ? FER_OK
                                      : fail_at_limit(call, "bindings", bindings, limits->bindings);
}

fer_status fer_gpu_dispatch(fer_call* call, const fer_dispatch* dispatch) {
  if (dispatch->groups[0] == 0 || dispatch->groups[1] == 0 || dispatch->groups[2] == 0) {
    return FER_OK;
  }
  FER_TRY(check_limits(call, dispatch));
  fer_listed_dispatch* listed = NULL;
  FER_TRY(fer_arena_new(call->arena, 1, &listed));
  listed->dispatch = *dispatch;
  for (int index = 0; index < dispatch->program.shader->binding_count; index++) {
    FER_TRY(settle_binding(call, &listed->dispatch.bindings[index]));
  }
  fer_listed_dispatch* last = call->device_work;
  while (last != NULL && last->next != NULL) {
    last = last->next;
  }
  if (last != NULL) {
    last->next = listed;
  } else {
    call->device_work = listed;
  }
  return FER_OK;
}

fer_status fer_gpu_reserve_scratch(fer_call* call, size_t size, fer_binding* out_binding) {
  size_t offset = 0;
  call->scratch_size = fer_round_up(call->scratch_size, gpu_of(call)->limits.alignment);
  FER_TRY(fer_call_reserve_scratch(call, 1, size, &offset));
  *out_binding = (fer_binding){.kind = FER_BIND_SCRATCH, .offset = offset, .size = size};
  return FER_OK;
}

/* ---- Weights ---- */

typedef struct device_copy {
  fer_pool* pool;
  fer_block block;
  fer_gpu_buffer pretended; /* in place of the block, while memory is only being estimated */
} device_copy;

typedef struct upload {
  const fer_call* call;
  const fer_shared_request* request; /* without `fill`, its source is uploaded as it is */
} upload;

static fer_status write_weights(const upload* self, const fer_gpu_range* range) {
  const fer_shared_request* request = self->request;
  const fer_call_context* context = self->call->context;
  if (request->fill == NULL) {
    return fer_gpu_write(context->site.pool, range, request->source);
  }
  fer_block packed;
  FER_TRY(fer_pool_acquire(context->pool, request->size, FER_FOR_PACKED_WEIGHTS, &packed));
  fer_status status = request->fill(request->context, packed.memory);
  if (status == FER_OK) {
    status = fer_gpu_write(context->site.pool, range, packed.memory);
  }
  fer_pool_release(context->pool, &packed);
  return status;
}

static fer_status fill_device_copy(void* context, void* data) {
  const upload* self = context;
  device_copy* copy = data;
  *copy = (device_copy){.pool = self->call->context->site.pool};
  if (self->call->context->cache->estimating) {
    copy->pretended.size = fer_round_up(self->request->size, FER_ALIGNMENT);
    fer_meter_count(FER_FOR_PACKED_WEIGHTS, (int64_t)copy->pretended.size);
    return FER_OK;
  }
  FER_TRY(fer_pool_acquire(copy->pool, self->request->size, FER_FOR_PACKED_WEIGHTS, &copy->block));
  const fer_status status =
      write_weights(self, &(fer_gpu_range){copy->block.memory, 0, self->request->size});
  if (status != FER_OK) {
    fer_pool_release(copy->pool, &copy->block);
    return status;
  }
  for (int index = 0; index < self->call->input_count; index++) {
    const fer_tensor* constant = fer_node_constant(self->call->node, index);
    if (constant != NULL && constant->data == self->request->source) {
      fer_tensor_drop_pages(constant);
    }
  }
  return FER_OK;
}

static void destroy_device_copy(void* data) {
  device_copy* copy = data;
  fer_meter_count(FER_FOR_PACKED_WEIGHTS, -(int64_t)copy->pretended.size);
  fer_pool_release(copy->pool, &copy->block);
}

static fer_status share(fer_call* call, const fer_shared_request* request,
                        fer_gpu_buffer** out_buffer) {
  typedef struct key_head {
    const fer_pool* pool;
    fer_status (*fill)(void*, void*);
    size_t size;
  } key_head;
  const uint64_t limit = gpu_of(call)->limits.buffer_size;
  if (request->size > limit) {
    return fail_at_limit(call, "bytes of weights in one buffer", request->size, limit);
  }
  char* key = NULL;
  FER_TRY(fer_arena_new(call->arena, sizeof(key_head) + request->key_size, &key));
  memcpy(key, &(key_head){call->context->site.pool, request->fill, request->size},
         sizeof(key_head));
  if (request->key_size > 0) {
    memcpy(key + sizeof(key_head), request->key, request->key_size);
  }
  const fer_shared_request outer = {.source = request->source,
                                    .key = key,
                                    .key_size = sizeof(key_head) + request->key_size,
                                    .size = sizeof(device_copy),
                                    .purpose = FER_FOR_PLANS,
                                    .context = &(upload){call, request},
                                    .fill = fill_device_copy,
                                    .destroy = destroy_device_copy};
  device_copy* copy = NULL;
  FER_TRY(fer_call_share(call, &outer, (void*)&copy));
  *out_buffer = copy->block.memory != NULL ? copy->block.memory : &copy->pretended;
  return FER_OK;
}

fer_status fer_gpu_share_weights(fer_call* call, const fer_shared_request* request,
                                 fer_binding* out_binding) {
  *out_binding = (fer_binding){.kind = FER_BIND_WEIGHTS};
  return share(call, request, &out_binding->weights);
}

fer_status fer_gpu_share_bytes(fer_call* call, const void* data, size_t size,
                               fer_gpu_buffer** out_buffer) {
  return share(call, &(fer_shared_request){.source = data, .size = size}, out_buffer);
}
