#include "backends/opencl/recording.h"

#include "backends/opencl/buffer.h"
#include "backends/opencl/program.h"
#include "core/base/checked.h"

/* OpenCL has no wait with a timeout. */
enum { POLL_NANOSECONDS = 50000 };

typedef struct step {
  cl_kernel kernel; /* NULL for a copy */
  cl_event done;    /* while submitted: of the last step, or of each if they are timed */
} step;

typedef struct sequence {
  const fer_gpu_command* commands;
  size_t count;
  cl_command_queue timing_queue; /* profiling slows a queue, so the device's own is without it */
  cl_event marker;               /* after the last step, while it is enqueued */
  step steps[];
} sequence;

static sequence* sequence_of(fer_gpu_recording* recording) { return (sequence*)recording; }

static const fer_opencl_program* program_of(const fer_gpu_command* command) {
  return (const fer_opencl_program*)command->pipeline;
}

static const fer_opencl_buffer* buffer_of(const fer_gpu_range* range) {
  return (const fer_opencl_buffer*)range->buffer;
}

/* ---- Recording ---- */

static fer_status bind_ranges(const fer_opencl* self, const fer_gpu_command* command,
                              cl_kernel kernel) {
  for (cl_uint index = 0; index < (cl_uint)command->range_count; index++) {
    cl_mem memory = fer_opencl_memory(command->ranges[index].buffer);
    const cl_ulong offset = command->ranges[index].offset;
    FER_TRY(fer_opencl_call(self, clSetKernelArg, kernel, 2 * index, sizeof(cl_mem),
                            (const void*)&memory));
    FER_TRY(fer_opencl_call(self, clSetKernelArg, kernel, (2 * index) + 1, sizeof offset, &offset));
  }
  return FER_OK;
}

static fer_status make_kernel(const fer_opencl* self, const fer_gpu_command* command,
                              cl_kernel* out_kernel) {
  cl_int code = CL_SUCCESS;
  *out_kernel = self->cl->clCreateKernel(program_of(command)->program, "run", &code);
  FER_TRY(fer_opencl_check(self, "clCreateKernel", code));
  FER_TRY(bind_ranges(self, command, *out_kernel));
  return fer_opencl_call(self, clSetKernelArg, *out_kernel, 2 * (cl_uint)command->range_count,
                         sizeof command->parameters, command->parameters);
}

static fer_status fill(const fer_opencl* self, sequence* made, bool timed) {
  if (timed) {
    cl_int code = CL_SUCCESS;
    made->timing_queue =
        self->cl->clCreateCommandQueue(self->context, self->id, CL_QUEUE_PROFILING_ENABLE, &code);
    FER_TRY(fer_opencl_check(self, "clCreateCommandQueue", code));
  }
  for (size_t index = 0; index < made->count; index++) {
    if (made->commands[index].pipeline != NULL) {
      FER_TRY(make_kernel(self, &made->commands[index], &made->steps[index].kernel));
    }
  }
  return FER_OK;
}

fer_status fer_opencl_record(fer_gpu* gpu, const fer_gpu_command* commands, size_t count,
                             bool timed, fer_gpu_recording** out_recording) {
  sequence* made = NULL;
  FER_TRY(fer_allocate(gpu->host_pool, sizeof *made + (count * sizeof(step)), FER_FOR_PLANS,
                       (void*)&made));
  made->commands = commands;
  made->count = count;
  const fer_status status = fill(fer_opencl_of(gpu), made, timed);
  if (status != FER_OK) {
    fer_opencl_destroy_recording(gpu, (fer_gpu_recording*)made);
    return status;
  }
  *out_recording = (fer_gpu_recording*)made;
  return FER_OK;
}

fer_status fer_opencl_rebind(fer_gpu* gpu, fer_gpu_recording* recording) {
  const sequence* recorded = sequence_of(recording);
  for (size_t index = 0; index < recorded->count; index++) {
    if (recorded->commands[index].rebindable && recorded->steps[index].kernel != NULL) {
      FER_TRY(bind_ranges(fer_opencl_of(gpu), &recorded->commands[index],
                          recorded->steps[index].kernel));
    }
  }
  return FER_OK;
}

static void release_events(const fer_opencl* self, sequence* recorded) {
  for (step* each = recorded->steps; each < recorded->steps + recorded->count; each++) {
    if (each->done != NULL) {
      self->cl->clReleaseEvent(each->done);
      each->done = NULL;
    }
  }
  if (recorded->marker != NULL) {
    self->cl->clReleaseEvent(recorded->marker);
    recorded->marker = NULL;
  }
}

void fer_opencl_destroy_recording(fer_gpu* gpu, fer_gpu_recording* recording) {
  const fer_opencl* self = fer_opencl_of(gpu);
  sequence* recorded = sequence_of(recording);
  release_events(self, recorded);
  for (size_t index = 0; index < recorded->count; index++) {
    if (recorded->steps[index].kernel != NULL) {
      self->cl->clReleaseKernel(recorded->steps[index].kernel);
    }
  }
  if (recorded->timing_queue != NULL) {
    self->cl->clReleaseCommandQueue(recorded->timing_queue);
  }
  fer_free(recorded);
}

/* ---- Replaying ---- */

static fer_status enqueue_dispatch(const fer_opencl* self, cl_command_queue queue,
                                   const fer_gpu_command* command, cl_kernel kernel,
                                   cl_event* out_event) {
  const size_t* group = program_of(command)->group_size;
  const size_t grid[3] = {command->groups[0] * group[0], command->groups[1] * group[1],
                          command->groups[2] * group[2]};
  return fer_opencl_call(self, clEnqueueNDRangeKernel, queue, kernel, 3, NULL, grid, group, 0, NULL,
                         out_event);
}

static fer_status enqueue_copy(const fer_opencl* self, cl_command_queue queue,
                               const fer_gpu_command* command, cl_event* out_event) {
  const fer_gpu_range* from = &command->ranges[0];
  const fer_gpu_range* to = &command->ranges[1];
  const size_t corner[3] = {0};
  if (from->buffer->opaque) {
    return fer_opencl_call(self, clEnqueueCopyImageToBuffer, queue, fer_opencl_memory(from->buffer),
                           fer_opencl_memory(to->buffer), corner, buffer_of(from)->extent,
                           to->offset, 0, NULL, out_event);
  }
  if (to->buffer->opaque) {
    return fer_opencl_call(self, clEnqueueCopyBufferToImage, queue, fer_opencl_memory(from->buffer),
                           fer_opencl_memory(to->buffer), from->offset, corner,
                           buffer_of(to)->extent, 0, NULL, out_event);
  }
  if (from->buffer->mapped != NULL) {
    return fer_opencl_call(self, clEnqueueWriteBuffer, queue, fer_opencl_memory(to->buffer),
                           CL_FALSE, to->offset, to->size,
                           (const char*)from->buffer->mapped + from->offset, 0, NULL, out_event);
  }
  if (to->buffer->mapped != NULL) {
    return fer_opencl_call(self, clEnqueueReadBuffer, queue, fer_opencl_memory(from->buffer),
                           CL_FALSE, from->offset, to->size, (char*)to->buffer->mapped + to->offset,
                           0, NULL, out_event);
  }
  return fer_opencl_call(self, clEnqueueCopyBuffer, queue, fer_opencl_memory(from->buffer),
                         fer_opencl_memory(to->buffer), from->offset, to->offset, to->size, 0, NULL,
                         out_event);
}

/* Lists the command's imported buffers, each once, and returns their count. */
static cl_uint list_imports(const fer_gpu_command* command, cl_mem* out_imports) {
  cl_uint count = 0;
  for (int index = 0; index < command->range_count; index++) {
    const fer_opencl_buffer* buffer = buffer_of(&command->ranges[index]);
    bool is_new = buffer->imported;
    for (cl_uint listed = 0; listed < count; listed++) {
      is_new = is_new && out_imports[listed] != buffer->memory;
    }
    if (is_new) {
      out_imports[count++] = buffer->memory;
    }
  }
  return count;
}

static fer_status enqueue_command(const fer_opencl* self, cl_command_queue queue,
                                  const fer_gpu_command* command, cl_kernel kernel,
                                  cl_event* out_event) {
  return kernel != NULL ? enqueue_dispatch(self, queue, command, kernel, out_event)
                        : enqueue_copy(self, queue, command, out_event);
}

/* Imported memory belongs to its exporter, and is borrowed for one command at a time. */
static fer_status enqueue_step(const fer_opencl* self, cl_command_queue queue, sequence* recorded,
                               size_t index) {
  const fer_gpu_command* command = &recorded->commands[index];
  step* each = &recorded->steps[index];
  const bool timed = recorded->timing_queue != NULL;
  cl_event* event = timed || index + 1 == recorded->count ? &each->done : NULL;
  cl_mem imports[FER_GPU_MAX_BINDINGS];
  const cl_uint count = list_imports(command, imports);
  if (count == 0) {
    return enqueue_command(self, queue, command, each->kernel, event);
  }
  FER_TRY(fer_opencl_call_extension(self, clEnqueueAcquireExternalMemObjectsKHR, queue, count,
                                    imports, 0, NULL, NULL));
  const fer_status status =
      enqueue_command(self, queue, command, each->kernel, timed ? event : NULL);
  const cl_int code = self->extensions.clEnqueueReleaseExternalMemObjectsKHR(
      queue, count, imports, 0, NULL, timed ? NULL : event);
  FER_TRY(status);
  return fer_opencl_check(self, "clEnqueueReleaseExternalMemObjectsKHR", code);
}

static fer_status enqueue_all(const fer_opencl* self, cl_command_queue queue, sequence* recorded,
                              bool marks_end) {
  for (size_t index = 0; index < recorded->count; index++) {
    FER_TRY(enqueue_step(self, queue, recorded, index));
  }
  if (marks_end) {
    FER_TRY(fer_opencl_call(self, clEnqueueMarkerWithWaitList, queue, 0, NULL, &recorded->marker));
  }
  return fer_opencl_call(self, clFlush, queue);
}

static fer_status enqueue_or_drain(const fer_opencl* self, cl_command_queue queue,
                                   sequence* recorded, bool marks_end) {
  const fer_status status = enqueue_all(self, queue, recorded, marks_end);
  if (status != FER_OK) {
    /* What was enqueued still uses memory that the caller is about to free. */
    self->cl->clFinish(queue);
  }
  return status;
}

fer_status fer_opencl_submit(fer_gpu* gpu, fer_gpu_recording* recording) {
  const fer_opencl* self = fer_opencl_of(gpu);
  sequence* recorded = sequence_of(recording);
  cl_command_queue queue = self->queue;
  release_events(self, recorded);
  if (recorded->timing_queue != NULL) {
    FER_TRY(fer_opencl_call(self, clFinish, self->queue));
    queue = recorded->timing_queue;
  }
  return enqueue_or_drain(self, queue, recorded, false);
}

fer_status fer_opencl_enqueue(fer_gpu* gpu, fer_gpu_recording* recording, void* sync) {
  const fer_opencl* self = fer_opencl_of(gpu);
  sequence* recorded = sequence_of(recording);
  fer_opencl_sync* order = sync;
  release_events(self, recorded);
  if (order->wait_count > 0) {
    const cl_int code =
        self->cl->clEnqueueBarrierWithWaitList(self->queue, order->wait_count, order->waits, NULL);
    if (code == CL_INVALID_CONTEXT || code == CL_INVALID_EVENT_WAIT_LIST) {
      return fer_fail(FER_INVALID_ARGUMENT, "an event to wait for is not one of the context of %s",
                      gpu->device.name);
    }
    FER_TRY(fer_opencl_check(self, "clEnqueueBarrierWithWaitList", code));
  }
  FER_TRY(enqueue_or_drain(self, self->queue, recorded, true));
  self->cl->clRetainEvent(recorded->marker);
  order->done = recorded->marker;
  return FER_OK;
}

/* Why the work behind an event failed. Drivers report a fault on the GPU as a lack of resources. */
static fer_status explain_failed_wait(const fer_opencl* self, cl_event event, cl_int code) {
  cl_int outcome = CL_COMPLETE;
  if (self->cl->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof outcome, &outcome,
                               NULL) == CL_SUCCESS &&
      outcome < 0) {
    code = outcome;
  }
  if (code == CL_OUT_OF_RESOURCES) {
    return fer_fail(FER_DEVICE_FAILED,
                    "%s was lost: clWaitForEvents gave CL_OUT_OF_RESOURCES; the CPU can still be "
                    "used",
                    self->gpu.device.name);
  }
  return fer_opencl_check(self, "clWaitForEvents", code);
}

fer_status fer_opencl_wait(fer_gpu* gpu, fer_gpu_recording* recording) {
  const fer_opencl* self = fer_opencl_of(gpu);
  const sequence* recorded = sequence_of(recording);
  if (recorded->count == 0 && recorded->marker == NULL) {
    return FER_OK;
  }
  cl_event last =
      recorded->marker != NULL ? recorded->marker : recorded->steps[recorded->count - 1].done;
  const cl_int code = self->cl->clWaitForEvents(1, &last);
  if (code == CL_SUCCESS) {
    return FER_OK;
  }
  self->cl->clFinish(recorded->timing_queue != NULL ? recorded->timing_queue : self->queue);
  return explain_failed_wait(self, last, code);
}

static void doze(void) {
  fer_mutex lock;
  fer_condition never;
  fer_mutex_init(&lock);
  fer_condition_init(&never);
  fer_mutex_lock(&lock);
  fer_condition_wait_until(&never, &lock, fer_now() + POLL_NANOSECONDS);
  fer_mutex_unlock(&lock);
  fer_condition_destroy(&never);
  fer_mutex_destroy(&lock);
}

static bool is_under_way(const fer_opencl* self, cl_event event) {
  cl_int progress = CL_COMPLETE;
  return self->cl->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof progress,
                                  &progress, NULL) == CL_SUCCESS &&
         progress > CL_COMPLETE;
}

fer_status fer_opencl_await(fer_gpu* gpu, fer_gpu_recording* recording, int64_t timeout) {
  int64_t deadline = 0;
  const bool expires = timeout >= 0 && fer_checked_add(fer_now(), timeout, &deadline);
  while (expires && is_under_way(fer_opencl_of(gpu), sequence_of(recording)->marker)) {
    if (fer_now() >= deadline) {
      return fer_fail(FER_TIMED_OUT, "the run is still in flight");
    }
    doze();
  }
  return fer_opencl_wait(gpu, recording);
}

fer_status fer_opencl_read_times(fer_gpu* gpu, fer_gpu_recording* recording, int64_t* out_times) {
  const fer_opencl* self = fer_opencl_of(gpu);
  const sequence* recorded = sequence_of(recording);
  for (size_t index = 0; index < recorded->count; index++) {
    cl_event event = recorded->steps[index].done;
    cl_ulong start = 0;
    cl_ulong end = 0;
    FER_TRY(fer_opencl_call(self, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START,
                            sizeof start, &start, NULL));
    FER_TRY(fer_opencl_call(self, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END,
                            sizeof end, &end, NULL));
    out_times[index] = end > start ? (int64_t)(end - start) : 0;
  }
  return FER_OK;
}
