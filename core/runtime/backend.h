/* What the runtime needs of a kind of device. It names none: capi/ hands it the list. */
#ifndef FERRULE_CORE_RUNTIME_BACKEND_H_
#define FERRULE_CORE_RUNTIME_BACKEND_H_

#include "core/passes/passes.h"
#include "core/runtime/kernel.h"

typedef struct fer_backend fer_backend;

typedef struct fer_device {
  fer_object object;
  const fer_backend* backend;
  char name[32];         /* "cpu", "vulkan:0" */
  char description[256]; /* the processor's or the driver's own name for it */
  char features[512];    /* words between spaces */
  uint64_t memory;       /* bytes */
  bool software;         /* a GPU that the CPU emulates */
  size_t alignment;      /* of the offsets at which its kernels can take an operand */
  size_t largest_buffer;
  _Atomic uint64_t bytes_uploaded; /* from the host's memory, so far */
  _Atomic uint64_t bytes_downloaded;
} fer_device;

/* A device, and the pool that a session takes its memory from. */
typedef struct fer_site {
  fer_device* device;
  fer_pool* pool;
} fer_site;

typedef enum fer_precision {
  FER_COMPUTE_FP32,
  FER_COMPUTE_FP16,
  FER_COMPUTE_BF16,
  FER_COMPUTE_FAST,
  FER_COMPUTE_UPCAST,
} fer_precision;

static inline bool fer_precision_allows_halves(fer_precision precision) {
  return precision == FER_COMPUTE_FP16 || precision == FER_COMPUTE_FAST;
}

/* Whose kernels compute convolutions and matrix products on the host. */
typedef enum fer_kernel_choice {
  FER_CHOOSE_FASTEST,
  FER_CHOOSE_ONEDNN,
  FER_CHOOSE_BUILTIN,
} fer_kernel_choice;

/* Where and how a node runs. A session has one of each that it uses, so pointers can be compared.
 */
typedef struct fer_place {
  fer_device* device;
  fer_precision precision;
  fer_kernel_choice cpu_kernels;
  const char* reason;
  int site;                        /* among the session's; 0 is the host */
  const struct fer_place* on_host; /* where its nodes fall back to; on the host, itself */
} fer_place;

static inline fer_kernel_choice fer_kernel_choice_of(const fer_node* node) {
  return node->place != NULL ? node->place->cpu_kernels : FER_CHOOSE_FASTEST;
}

typedef enum fer_route {
  FER_ROUTE_DIRECT, /* within one memory */
  FER_ROUTE_SHARED, /* between two APIs that share a GPU's memory */
  FER_ROUTE_STAGED, /* through the host's memory */
} fer_route;

/* An allocation of a GPU's, as an opaque file descriptor. */
typedef struct fer_shared_memory {
  int descriptor;
  uint64_t size;
} fer_shared_memory;

struct fer_plan;
struct fer_room;

/* What a backend with memory of its own adds. */
typedef struct fer_accelerator {
  /* The pool keeps its device alive. */
  fer_status (*new_pool)(fer_device* device, uint64_t limit, fer_pool** out_pool);

  /* Copies between dense tensors of one size, of which at least one is on such a device. */
  fer_status (*copy)(fer_tensor* to, const fer_tensor* from, fer_route* out_route);

  /* Where the host can always read and write the tensor in place; NULL if it cannot. */
  void* (*host_address)(const fer_tensor* tensor);

  /* Otherwise: a host tensor over the same memory, which is mapped for as long as that lives. It is
   * NULL if the host cannot reach the memory. */
  fer_status (*map)(const fer_tensor* tensor, fer_tensor** out_view);

  /* A tensor that was made for FER_FOR_SHARING can be exported. The caller closes the descriptor,
   * and keeps the one that it imports. */
  fer_status (*export_tensor)(const fer_tensor* tensor, fer_shared_memory* out_memory);
  fer_status (*import_tensor)(fer_pool* pool, const fer_shared_memory* memory, uint64_t offset,
                              fer_dtype dtype, const fer_shape* shape, fer_tensor** out_tensor);

  /* Runs a plan to its end, in place of its kernels' `run`. The room has grown to fit it, and each
   * of its imports and exports is in `slots`, either on the host or on this device. */
  fer_status (*run_plan)(struct fer_plan* plan, struct fer_room* room, fer_value* const* slots);

  /* The same without waiting, in the order that the backend's own `sync` asks for. No export is on
   * the host. `await_plan` follows, until it gives anything but FER_TIMED_OUT. */
  fer_status (*enqueue_plan)(struct fer_plan* plan, struct fer_room* room, fer_value* const* slots,
                             void* sync);
  fer_status (*await_plan)(struct fer_plan* plan, struct fer_room* room, int64_t timeout);

  /* For an estimate: counts on the meter what a first run would add to the plan, and gives the size
   * of the buffers through which its `crossing_size` bytes of imports and exports would pass. */
  fer_status (*count_plan)(struct fer_plan* plan, const fer_device* device, size_t crossing_size,
                           size_t* out_staging_size);
} fer_accelerator;

struct fer_backend {
  const char* name; /* "cpu", "vulkan" */

  /* Fails with FER_DEVICE_FAILED, saying why, if there is no such device. */
  fer_status (*open_device)(fer_pool* pool, int index, fer_device** out_device);

  /* The kernel for an analysed node, or NULL. */
  const fer_kernel* (*find_kernel)(const fer_place* place, const fer_node* node);

  /* Its own fusions and layout, NULL-terminated. They follow the common passes. */
  const fer_pass* passes;

  const fer_accelerator* accelerator; /* NULL for the host */
};

#endif
