/* Asking a device what it is and what it can do. */
#include "backends/opencl/device.h"

#include <string.h>

#include "backends/opencl/backend.h"
#include "backends/opencl/external.h"
#include "core/base/checked.h"

/* OpenCL sets no bound; this is what hardware takes along every axis. */
enum { MOST_GROUPS = 65535 };
/* A phone's GPU reaches its stated size only with kernels that use few registers. */
enum { LARGEST_INTEGRATED_GROUP = 256 };
enum { MOST_AXES = 16 };

static fer_status query(const fer_opencl* self, cl_device_info what, size_t size, void* out_value) {
  return fer_opencl_call(self, clGetDeviceInfo, self->id, what, size, out_value, NULL);
}

static fer_status query_text(const fer_opencl* self, cl_device_info what, fer_arena* arena,
                             char** out_text) {
  size_t size = 0;
  FER_TRY(fer_opencl_call(self, clGetDeviceInfo, self->id, what, 0, NULL, &size));
  FER_TRY(fer_arena_new(arena, size + 1, out_text));
  return query(self, what, size, *out_text);
}

static bool has_word(const char* words, const char* word) {
  const size_t size = strlen(word);
  for (const char* at = strstr(words, word); at != NULL; at = strstr(at + size, word)) {
    if ((at == words || at[-1] == ' ') && (at[size] == ' ' || at[size] == '\0')) {
      return true;
    }
  }
  return false;
}

static fer_status describe(fer_opencl* self, fer_arena* arena) {
  char* name = NULL;
  char* version = NULL;
  char* driver = NULL;
  cl_device_type type = 0;
  cl_bool unified = CL_FALSE;
  cl_ulong memory = 0;
  FER_TRY(query(self, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void*)&self->platform));
  FER_TRY(query_text(self, CL_DEVICE_NAME, arena, &name));
  FER_TRY(query_text(self, CL_DEVICE_VERSION, arena, &version));
  FER_TRY(query_text(self, CL_DRIVER_VERSION, arena, &driver));
  FER_TRY(query(self, CL_DEVICE_TYPE, sizeof type, &type));
  FER_TRY(query(self, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified));
  FER_TRY(query(self, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory));
  fer_device* device = &self->gpu.device;
  fer_text_append(device->description, sizeof device->description, "%s", name);
  fer_text_make_utf8(device->description);
  fer_text_append(self->identity, sizeof self->identity, "%s\n%s\n%s", name, version, driver);
  device->memory = memory;
  device->software = (type & CL_DEVICE_TYPE_CPU) != 0;
  self->unified_memory = unified != CL_FALSE;
  return FER_OK;
}

static fer_status query_group_size(const fer_opencl* self, uint64_t* out_size) {
  size_t total = 0;
  size_t along[MOST_AXES] = {0};
  FER_TRY(query(self, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof total, &total));
  FER_TRY(query(self, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof along, along));
  int64_t size = fer_min((int64_t)total, fer_min((int64_t)along[0], (int64_t)along[1]));
  if (self->unified_memory && !self->gpu.device.software) {
    size = fer_min(size, LARGEST_INTEGRATED_GROUP);
  }
  *out_size = (uint64_t)size;
  return FER_OK;
}

static fer_status query_limits(fer_opencl* self, const char* extensions) {
  fer_gpu_limits limits = {.features = FER_GPU_NARROW_STORAGE | FER_GPU_INT64,
                           .bindings = FER_GPU_MAX_BINDINGS,
                           .group_count = MOST_GROUPS};
  cl_uint compute_units = 0;
  FER_TRY(query(self, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), &limits.buffer_size));
  FER_TRY(query(self, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong), &limits.shared_memory));
  FER_TRY(query(self, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint), &compute_units));
  FER_TRY(query_group_size(self, &limits.group_size));
  limits.binding_size = limits.buffer_size;
  /* Kernels add an offset to a pointer, so only their own widest load asks for alignment. */
  limits.alignment = 16;
  limits.compute_units = compute_units;
  if (has_word(extensions, "cl_khr_fp16")) {
    limits.features |= FER_GPU_HALF_ARITHMETIC;
  }
  return fer_gpu_set_limits(&self->gpu, &limits);
}

static fer_status inspect(fer_opencl* self, fer_arena* arena) {
  char* extensions = NULL;
  FER_TRY(fer_opencl_load(&self->cl));
  FER_TRY(describe(self, arena));
  FER_TRY(query_text(self, CL_DEVICE_EXTENSIONS, arena, &extensions));
  if (has_word(extensions, "cl_khr_external_memory_opaque_fd") &&
      has_word(extensions, "cl_khr_device_uuid")) {
    fer_opencl_enable_shared_memory(self);
  }
  if (has_word(extensions, "cl_khr_external_semaphore_opaque_fd")) {
    fer_opencl_enable_shared_semaphores(self);
  }
  return query_limits(self, extensions);
}

fer_status fer_opencl_new(fer_pool* pool, int number, cl_device_id id, fer_opencl** out_self) {
  fer_gpu* gpu = NULL;
  FER_TRY(
      fer_gpu_new(&fer_opencl_backend, &fer_opencl_driver, number, pool, sizeof(fer_opencl), &gpu));
  fer_opencl* self = fer_opencl_of(gpu);
  self->id = id;
  fer_arena arena = fer_arena_make(pool, FER_FOR_GRAPH);
  const fer_status status = inspect(self, &arena);
  fer_arena_clear(&arena);
  if (status != FER_OK) {
    fer_release(gpu);
    return status;
  }
  *out_self = self;
  return FER_OK;
}
