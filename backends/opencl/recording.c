#include "backends/opencl/recording.h"

#include "backends/opencl/buffer.h"
#include "backends/opencl/program.h"

typedef struct step {
  cl_kernel kernel; /* NULL for a copy */
  cl_event done;    /* while submitted: of the last step, or of each if they are timed */
} step;

typedef struct sequence {
  const fer_gpu_command* commands;
  size_t count;
  cl_command_queue timing_queue; /* profiling slows a queue, so the device's own is without it */
  step steps[];
} sequence;

static sequence* sequence_of(fer_gpu_recording* recording) { return (sequence*)recording; }

static const fer_opencl_program* program_of(const fer_gpu_command* command) {
  return (const fer_opencl_program*)command->pipeline;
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

static fer_status enqueue_all(const fer_opencl* self, cl_command_queue queue, sequence* recorded) {
  for (size_t index = 0; index < recorded->count; index++) {
    const fer_gpu_command* command = &recorded->commands[index];
    step* each = &recorded->steps[index];
    const bool needs_event = recorded->timing_queue != NULL || index + 1 == recorded->count;
    cl_event* event = needs_event ? &each->done : NULL;
    FER_TRY(each->kernel != NULL ? enqueue_dispatch(self, queue, command, each->kernel, event)
                                 : enqueue_copy(self, queue, command, event));
  }
  return fer_opencl_call(self, clFlush, queue);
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
  const fer_status status = enqueue_all(self, queue, recorded);
  if (status != FER_OK) {
    /* What was enqueued still uses memory that the caller is about to free. */
    self->cl->clFinish(queue);
  }
  return status;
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
  if (recorded->count == 0) {
    return FER_OK;
  }
  cl_event last = recorded->steps[recorded->count - 1].done;
  const cl_int code = self->cl->clWaitForEvents(1, &last);
  if (code == CL_SUCCESS) {
    return FER_OK;
  }
  self->cl->clFinish(recorded->timing_queue != NULL ? recorded->timing_queue : self->queue);
  return explain_failed_wait(self, last, code);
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
