/* What all GPU devices have in common: one object for each, and their limits. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backends/gpu/driver.h"
#include "backends/gpu/estimate.h"
#include "backends/gpu/overflow.h"
#include "backends/gpu/replay.h"
#include "backends/gpu/sharing.h"
#include "backends/gpu/transfer.h"
#include "core/base/environment.h"

const fer_accelerator fer_gpu_accelerator = {
    .new_pool = fer_gpu_new_pool,
    .copy = fer_gpu_copy_tensor,
    .host_address = fer_gpu_host_address,
    .run_plan = fer_gpu_run_plan_of_any_size,
    .map = fer_gpu_map,
    .export_tensor = fer_gpu_export_tensor,
    .import_tensor = fer_gpu_import_tensor,
    .enqueue_plan = fer_gpu_enqueue_plan,
    .await_plan = fer_gpu_await_plan,
    .count_plan = fer_gpu_count_plan,
};

static fer_mutex opening_lock = FER_MUTEX_INIT; /* held while a device is created */
static fer_mutex list_lock = FER_MUTEX_INIT;
static fer_gpu* open_devices; /* holds no references */

uint64_t fer_gpu_new_serial(void) {
  static _Atomic uint64_t last;
  return atomic_fetch_add(&last, 1) + 1;
}

static void destroy_gpu(void* self) {
  fer_gpu* gpu = self;
  fer_mutex_lock(&list_lock);
  for (fer_gpu** link = &open_devices; *link != NULL; link = &(*link)->next) {
    if (*link == gpu) {
      *link = gpu->next;
      break;
    }
  }
  fer_mutex_unlock(&list_lock);
  /* In the child of a fork, the driver's objects belong to threads that are gone. */
  if (gpu->generation == fer_process_generation()) {
    fer_arena_clear(&gpu->arena);
    gpu->driver->close(gpu);
    fer_mutex_destroy(&gpu->lock);
    fer_free(gpu);
  }
}

fer_status fer_gpu_new(const fer_backend* backend, const fer_gpu_driver* driver, int number,
                       fer_pool* pool, size_t size, fer_gpu** out_gpu) {
  fer_gpu* gpu = NULL;
  FER_TRY(fer_allocate(pool, size, FER_FOR_GRAPH, (void*)&gpu));
  fer_object_init(&gpu->device.object, destroy_gpu);
  gpu->device.backend = backend;
  fer_text_append(gpu->device.name, sizeof gpu->device.name, "%s:", backend->name);
  if (number >= 0) {
    fer_text_append(gpu->device.name, sizeof gpu->device.name, "%d", number);
  } else {
    static atomic_uint adoptions;
    fer_text_append(gpu->device.name, sizeof gpu->device.name, "adopted-%u",
                    atomic_fetch_add(&adoptions, 1) + 1);
  }
  gpu->driver = driver;
  gpu->host_pool = pool;
  gpu->number = number;
  gpu->generation = fer_process_generation();
  gpu->arena = fer_arena_make(pool, FER_FOR_GRAPH);
  fer_mutex_init(&gpu->lock);
  *out_gpu = gpu;
  return FER_OK;
}

static fer_gpu* find_open(const fer_backend* backend, int number) {
  fer_mutex_lock(&list_lock);
  fer_gpu* gpu = open_devices;
  while (gpu != NULL &&
         !(gpu->device.backend == backend && gpu->number == number && fer_retain_if_alive(gpu))) {
    gpu = gpu->next;
  }
  fer_mutex_unlock(&list_lock);
  return gpu;
}

fer_status fer_gpu_open(const fer_backend* backend, int number, fer_pool* pool,
                        fer_status (*create)(fer_pool* pool, int number, fer_gpu** out_gpu),
                        fer_device** out_device) {
  fer_mutex_lock(&opening_lock);
  fer_gpu* gpu = find_open(backend, number);
  const bool is_new = gpu == NULL;
  fer_status status = is_new ? create(pool, number, &gpu) : FER_OK;
  if (is_new && status == FER_OK) {
    fer_mutex_lock(&list_lock);
    gpu->next = open_devices;
    open_devices = gpu;
    fer_mutex_unlock(&list_lock);
  }
  fer_mutex_unlock(&opening_lock);
  FER_TRY(status);
  status = fer_gpu_check_process(gpu);
  if (status != FER_OK) {
    fer_release(gpu);
    return status;
  }
  *out_device = &gpu->device;
  return FER_OK;
}

/* ---- Limits ---- */

/* About the least that the two specifications allow. */
static const char phone_limits[] =
    "features=0,group_size=128,group_count=65535,shared_memory=16384,binding_size=134217728,"
    "buffer_size=134217728,alignment=256";

static bool is_word(const char* text, size_t size, const char* word) {
  return strlen(word) == size && memcmp(text, word, size) == 0;
}

static fer_status tighten_one(fer_gpu_limits* limits, const char* name, size_t size,
                              uint64_t value) {
  const struct {
    const char* name;
    uint64_t* limit;
  } maxima[] = {{"buffer_size", &limits->buffer_size}, {"binding_size", &limits->binding_size},
                {"bindings", &limits->bindings},       {"group_size", &limits->group_size},
                {"group_count", &limits->group_count}, {"shared_memory", &limits->shared_memory}};
  for (size_t index = 0; index < FER_COUNT_OF(maxima); index++) {
    if (is_word(name, size, maxima[index].name) && value > 0) {
      *maxima[index].limit = value < *maxima[index].limit ? value : *maxima[index].limit;
      return FER_OK;
    }
  }
  if (is_word(name, size, "features")) {
    limits->features &= value;
    return FER_OK;
  }
  if (is_word(name, size, "alignment") && (value & (value - 1)) == 0) {
    limits->alignment = value > limits->alignment ? value : limits->alignment;
    return FER_OK;
  }
  return fer_fail(FER_DEVICE_FAILED, "FERRULE_GPU_LIMITS: \"%.*s\" cannot be set to %" PRIu64,
                  (int)size, name, value);
}

static fer_status tighten(fer_gpu_limits* limits, const char* text) {
  while (*text != '\0') {
    const size_t size = strcspn(text, "=,");
    if (is_word(text, size, "phone")) {
      FER_TRY(tighten(limits, phone_limits));
    } else {
      FER_TRY(tighten_one(limits, text, size,
                          text[size] == '=' ? strtoull(text + size + 1, NULL, 0) : 0));
    }
    text += strcspn(text, ",");
    text += *text == ',';
  }
  return FER_OK;
}

static void describe_features(fer_gpu* gpu) {
  static const char* const names[] = {"narrow-storage", "fp16", "int64", "subgroups",
                                      "cooperative-matrices"};
  char* text = gpu->device.features;
  for (size_t bit = 0; bit < FER_COUNT_OF(names); bit++) {
    if ((gpu->limits.features & ((uint64_t)1 << bit)) != 0) {
      fer_text_append(text, sizeof gpu->device.features, "%s%s", text[0] != '\0' ? " " : "",
                      names[bit]);
    }
  }
}

fer_status fer_gpu_set_limits(fer_gpu* gpu, const fer_gpu_limits* limits) {
  fer_gpu_limits* kept = &gpu->limits;
  *kept = *limits;
  const char* wishes = fer_environment_variable("FERRULE_GPU_LIMITS");
  FER_TRY(tighten(kept, wishes != NULL ? wishes : ""));
  /* Shaders count elements in 32-bit integers. */
  const uint64_t widest_binding = kept->buffer_size < INT32_MAX ? kept->buffer_size : INT32_MAX;
  kept->binding_size = kept->binding_size < widest_binding ? kept->binding_size : widest_binding;
  kept->subgroup_size = (kept->features & FER_GPU_SUBGROUPS) != 0 ? kept->subgroup_size : 0;
  gpu->device.alignment = (size_t)kept->alignment;
  const uint64_t span = kept->buffer_size < SIZE_MAX / 4 ? kept->buffer_size : SIZE_MAX / 4;
  const uint64_t unit = kept->alignment > FER_ALIGNMENT ? kept->alignment : FER_ALIGNMENT;
  gpu->device.largest_buffer = (size_t)(span / unit * unit);
  describe_features(gpu);
  return FER_OK;
}
