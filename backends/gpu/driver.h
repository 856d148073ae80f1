/* What Vulkan and OpenCL each implement: buffers, pipelines, and recordings of commands.
 *
 * Every function may be called from many threads at once, on different recordings. A failure is
 * FER_OUT_OF_MEMORY or FER_DEVICE_FAILED, names the call, and leaves nothing behind. */
#ifndef FERRULE_BACKENDS_GPU_DRIVER_H_
#define FERRULE_BACKENDS_GPU_DRIVER_H_

#include "backends/gpu/shader.h"
#include "core/base/platform.h"
#include "core/runtime/backend.h"

typedef struct fer_gpu_limits {
  uint64_t features;       /* FER_GPU_ flags */
  uint64_t buffer_size;    /* of one allocation */
  uint64_t binding_size;   /* of the range in one binding */
  uint64_t alignment;      /* of a binding's offset; a power of two, at least 16 */
  uint64_t bindings;       /* in one shader */
  uint64_t group_size;     /* invocations in a work group */
  uint64_t group_count;    /* along each of the three axes */
  uint64_t shared_memory;  /* bytes for a work group */
  uint64_t subgroup_size;  /* 0 without FER_GPU_SUBGROUPS */
  uint64_t compute_units;  /* 0 if the driver does not say */
  uint64_t matrix_size[3]; /* M, N and K, with FER_GPU_MATRICES */
} fer_gpu_limits;

/* The first member of a driver's own device struct. */
typedef struct fer_gpu {
  fer_device device;
  const struct fer_gpu_driver* driver;
  fer_gpu_limits limits;
  fer_pool* host_pool; /* for the driver's bookkeeping */
  int number;          /* among its backend's devices; -1 for one adopted from the application */
  unsigned generation; /* of the process that opened it */
  bool shares_memory;  /* by file descriptor; then it has these two */
  uint8_t device_uuid[16];
  uint8_t driver_uuid[16];

  fer_mutex lock; /* guards what follows */
  fer_arena arena;
  fer_table pipelines; /* by fer_specialization; they last as long as the device */
  struct fer_gpu* next;
} fer_gpu;

/* The first member of a driver's own buffer struct. A device's pool hands out these. */
typedef struct fer_gpu_buffer {
  uint64_t serial; /* from fer_gpu_new_serial(): unlike a handle, it never comes back */
  size_t size;
  void* mapped; /* where the host can always read and write it coherently; else NULL */
  bool foreign; /* the application's, so it is bound anew for every run */
  bool opaque;  /* an image, which is only ever copied, and whole */

  /* For a buffer that copies between devices pass through: the same memory, as `peer` has it. */
  struct fer_gpu_buffer* twin;
  fer_gpu* peer; /* owned */
} fer_gpu_buffer;

typedef struct fer_gpu_range {
  fer_gpu_buffer* buffer;
  size_t offset;
  size_t size;
} fer_gpu_range;

typedef struct fer_gpu_pipeline fer_gpu_pipeline;   /* the driver's own */
typedef struct fer_gpu_recording fer_gpu_recording; /* the driver's own */

/* A dispatch; or without a pipeline, a copy of ranges[0] to ranges[1], at any alignment. */
typedef struct fer_gpu_command {
  fer_gpu_pipeline* pipeline;
  int range_count;
  fer_gpu_range ranges[FER_GPU_MAX_BINDINGS]; /* none is empty or without a buffer */
  uint32_t parameters[FER_GPU_MAX_PARAMETERS];
  uint32_t groups[3];
  bool after_barrier; /* all earlier commands must be done, and their writes visible */
  bool rebindable;    /* its ranges may be changed by `rebind` */
} fer_gpu_command;

typedef struct fer_gpu_driver {
  /* Frees what the driver made of the device, and not the struct. Nothing of it is in use. */
  void (*close)(fer_gpu* gpu);

  /* A staging buffer is `mapped`, is quick for the host to read, and is only ever copied to and
   * from. Buffers are many and often tiny. */
  fer_status (*create_buffer)(fer_gpu* gpu, size_t size, bool staging, fer_gpu_buffer** out_buffer);
  void (*destroy_buffer)(fer_gpu* gpu, fer_gpu_buffer* buffer);

  /* For memory that the host can reach, but not while commands use it; both may be NULL. The
   * address is NULL where mapping would copy. */
  fer_status (*map)(fer_gpu* gpu, const fer_gpu_range* range, void** out_address);
  void (*unmap)(fer_gpu* gpu, fer_gpu_buffer* buffer, void* address);

  /* `cache_folder` may be NULL; trouble with the cache there is never an error. Whatever it leaves
   * in `*out_pipeline` is destroyed by the caller, after a failure too. */
  fer_status (*create_pipeline)(fer_gpu* gpu, const fer_specialization* wanted,
                                const char* cache_folder, fer_gpu_pipeline** out_pipeline);
  void (*destroy_pipeline)(fer_gpu* gpu, fer_gpu_pipeline* pipeline);

  /* The commands stay where they are for as long as the recording lives. It sees the results of all
   * that was submitted before it, and once it is waited for, its own are visible to the host. */
  fer_status (*record)(fer_gpu* gpu, const fer_gpu_command* commands, size_t count, bool timed,
                       fer_gpu_recording** out_recording);
  /* Takes up new ranges in the rebindable commands, at a cost that does not grow with the others.
   * After a failure the recording can only be destroyed. */
  fer_status (*rebind)(fer_gpu* gpu, fer_gpu_recording* recording);
  /* Each successful submit is followed by a wait, before any other use of the recording. */
  fer_status (*submit)(fer_gpu* gpu, fer_gpu_recording* recording);
  fer_status (*wait)(fer_gpu* gpu, fer_gpu_recording* recording);
  /* Like `submit`, but in the order that `sync` asks for, which is a struct of the driver's own.
   * The recording may have no commands. It is followed by `await` until that gives anything but
   * FER_TIMED_OUT. The timeout is in nanoseconds, and a negative one never expires. */
  fer_status (*enqueue)(fer_gpu* gpu, fer_gpu_recording* recording, void* sync);
  fer_status (*await)(fer_gpu* gpu, fer_gpu_recording* recording, int64_t timeout);
  /* After a wait for a timed recording: the nanoseconds that each command took. */
  fer_status (*read_times)(fer_gpu* gpu, fer_gpu_recording* recording, int64_t* out_times);
  void (*destroy_recording)(fer_gpu* gpu, fer_gpu_recording* recording);

  /* Memory that is shared by opaque file descriptor; the first two may be NULL. The caller closes
   * an exported descriptor, and keeps the one that it imports. Buffers end with `destroy_buffer`.
   */
  fer_status (*create_exported)(fer_gpu* gpu, size_t size, fer_gpu_buffer** out_buffer);
  fer_status (*export_memory)(fer_gpu* gpu, fer_gpu_buffer* buffer, fer_shared_memory* out_memory);
  fer_status (*import_memory)(fer_gpu* gpu, const fer_shared_memory* memory, size_t size,
                              fer_gpu_buffer** out_buffer);
} fer_gpu_driver;

/* ---- For drivers ---- */

/* Gives the process's one object for a device, which `create` makes if there is none. */
fer_status fer_gpu_open(const fer_backend* backend, int number, fer_pool* pool,
                        fer_status (*create)(fer_pool* pool, int number, fer_gpu** out_gpu),
                        fer_device** out_device);

/* Allocates a zeroed device struct of `size` bytes, and sets up the common part but for its limits
 * and its description. From here on, releasing it calls the driver's `close`. */
fer_status fer_gpu_new(const fer_backend* backend, const fer_gpu_driver* driver, int number,
                       fer_pool* pool, size_t size, fer_gpu** out_gpu);

/* Sets the limits, lowered as the environment variable FERRULE_GPU_LIMITS asks, and describes the
 * features. The variable holds "phone", or words such as "group_size=128,features=0". */
fer_status fer_gpu_set_limits(fer_gpu* gpu, const fer_gpu_limits* limits);

uint64_t fer_gpu_new_serial(void);

/* The parts of a fer_backend that every GPU shares. */
extern const fer_accelerator fer_gpu_accelerator;
extern const fer_pass fer_gpu_passes[];
const fer_kernel* fer_gpu_find_kernel(const fer_place* place, const fer_node* node);

#endif
