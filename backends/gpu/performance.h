/* A script with real buffers, recorded by the driver.
 *
 * A tensor on the device is bound where it lies, by commands that are rebound when it changes. One
 * on the host gets a place in the room's boundary buffer and the same in its staging buffer, and
 * the copies between those two are recorded with the rest. An image is copied to or from the
 * boundary buffer likewise. */
#ifndef FERRULE_BACKENDS_GPU_PERFORMANCE_H_
#define FERRULE_BACKENDS_GPU_PERFORMANCE_H_

#include "backends/gpu/script.h"
#include "core/runtime/room.h"

/* Where one of the script's slots is bound. */
typedef struct fer_slot_binding {
  bool copied;           /* it has a place in the boundary buffer, which is `range` */
  bool staged;           /* and is on the host */
  fer_gpu_buffer* image; /* or is this */
  uint64_t serial;       /* of the buffer */
  fer_gpu_range range;
} fer_slot_binding;

/* Long plans are cut into several submits, so that they can be cancelled and no watchdog fires. */
typedef struct fer_act {
  size_t first_command;
  size_t command_count;
  bool rebindable;
  fer_gpu_recording* recording;
} fer_act;

typedef enum fer_performance_mode {
  FER_PERFORM_PLAINLY,
  FER_PERFORM_TIMED,
  FER_PERFORM_QUEUED, /* in exactly one act */
} fer_performance_mode;

typedef struct fer_performance {
  fer_gpu* gpu;
  fer_script script;
  fer_slot_binding* slots;
  fer_gpu_command* commands; /* uploads, a command for each line, then downloads */
  size_t upload_count;
  size_t command_count;
  fer_act* acts;
  size_t act_count; /* 0 while nothing is recorded */
  uint64_t room_version;
  fer_performance_mode mode;
} fer_performance;

/* Where the run's fer_gpu_fault is, in both the boundary buffer and the staging buffer. */
size_t fer_performance_fault_offset(const fer_performance* performance);

/* Gives the plan's performance, recorded for the tensors now in `slots`. */
fer_status fer_performance_prepare(fer_plan* plan, fer_room* room, fer_value* const* slots,
                                   fer_performance_mode mode, fer_performance** out_performance);

#endif
