#include "backends/opencl/program.h"

#include <string.h>

#include "backends/gpu/cache.h"

typedef struct build_options {
  char chars[1536];
} build_options;

/* Nothing here relaxes arithmetic: kernels rely on infinities and NaN. */
static build_options options_for(const fer_opencl* self, const fer_specialization* wanted) {
  static const struct {
    uint64_t feature;
    const char* macro;
  } macros[] = {{FER_GPU_NARROW_STORAGE, "FER_GPU_NARROW_STORAGE"},
                {FER_GPU_HALF_ARITHMETIC, "FER_GPU_HALF_ARITHMETIC"},
                {FER_GPU_INT64, "FER_GPU_INT64"}};
  build_options options = {"-cl-std=CL1.2 -w"};
  for (size_t index = 0; index < FER_COUNT_OF(macros); index++) {
    if ((self->gpu.limits.features & macros[index].feature) != 0) {
      fer_text_append(options.chars, sizeof options.chars, " -D%s=1", macros[index].macro);
    }
  }
  for (int index = 0; index < FER_GPU_MAX_CONSTANTS; index++) {
    fer_text_append(options.chars, sizeof options.chars, " -DCONSTANT_%d=%u", index,
                    wanted->constants[index]);
  }
  return options;
}

static void forget_program(const fer_opencl* self, cl_program* program) {
  if (*program != NULL) {
    self->cl->clReleaseProgram(*program);
    *program = NULL;
  }
}

/* ---- From source ---- */

static void append_build_log(const fer_opencl* self, cl_program program) {
  const fer_error error = *fer_error_current();
  size_t size = 0;
  char* log = NULL;
  const bool found =
      self->cl->clGetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) ==
          CL_SUCCESS &&
      fer_allocate(self->gpu.host_pool, size + 1, FER_FOR_PLANS, (void*)&log) == FER_OK &&
      self->cl->clGetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, size, log, NULL) ==
          CL_SUCCESS;
  fer_error_set(error.status, "%s\n%s", error.message, found ? log : "");
  fer_free(log);
}

static fer_status build_source(const fer_opencl* self, const fer_shader* shader,
                               const char* options, cl_program* out_program) {
  cl_int code = CL_SUCCESS;
  *out_program = self->cl->clCreateProgramWithSource(self->context, (cl_uint)shader->opencl_count,
                                                     (const char**)shader->opencl, NULL, &code);
  FER_TRY(fer_opencl_check(self, "clCreateProgramWithSource", code));
  code = self->cl->clBuildProgram(*out_program, 1, &self->id, options, NULL, NULL);
  const fer_status status = fer_opencl_check(self, "clBuildProgram", code);
  if (code == CL_BUILD_PROGRAM_FAILURE) {
    append_build_log(self, *out_program);
  }
  return status;
}

/* ---- The cache ---- */

static fer_gpu_cache_key key_for(const fer_opencl* self, const fer_shader* shader,
                                 const char* options) {
  fer_gpu_cache_key key = {0};
  fer_gpu_cache_key_add(&key, self->identity, strlen(self->identity));
  fer_gpu_cache_key_add(&key, options, strlen(options));
  for (int index = 0; index < shader->opencl_count; index++) {
    fer_gpu_cache_key_add(&key, shader->opencl[index], strlen(shader->opencl[index]));
  }
  return key;
}

/* Returns NULL unless there is a binary and the driver takes it. */
static cl_program restore(const fer_opencl* self, const char* folder, const fer_gpu_cache_key* key,
                          const char* options) {
  fer_string binary;
  fer_mapping* file = fer_gpu_cache_read(self->gpu.host_pool, folder, key, &binary);
  if (file == NULL) {
    return NULL;
  }
  const unsigned char* bytes = (const unsigned char*)binary.bytes;
  cl_int code = CL_SUCCESS;
  cl_program program = self->cl->clCreateProgramWithBinary(self->context, 1, &self->id,
                                                           &binary.size, &bytes, NULL, &code);
  if (code != CL_SUCCESS ||
      self->cl->clBuildProgram(program, 1, &self->id, options, NULL, NULL) != CL_SUCCESS) {
    forget_program(self, &program);
  }
  fer_release(file);
  return program;
}

/* A program has a binary for each device of its context, and an application's may have several. */
enum { MOST_CONTEXT_DEVICES = 64 };

static void save(const fer_opencl* self, cl_program program, const char* folder,
                 const fer_gpu_cache_key* key) {
  cl_device_id ids[MOST_CONTEXT_DEVICES] = {0};
  size_t sizes[MOST_CONTEXT_DEVICES] = {0};
  char* binaries[MOST_CONTEXT_DEVICES] = {0};
  size_t ids_size = 0;
  if (self->cl->clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof ids, (void*)ids, &ids_size) !=
          CL_SUCCESS ||
      self->cl->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL) !=
          CL_SUCCESS) {
    return;
  }
  size_t own = 0;
  while (own + 1 < MOST_CONTEXT_DEVICES && ids[own] != self->id) {
    own++;
  }
  if (sizes[own] > 0 &&
      fer_allocate(self->gpu.host_pool, sizes[own], FER_FOR_PLANS, (void*)&binaries[own]) ==
          FER_OK &&
      self->cl->clGetProgramInfo(program, CL_PROGRAM_BINARIES, ids_size, (void*)binaries, NULL) ==
          CL_SUCCESS) {
    fer_gpu_cache_write(folder, key, (fer_string){binaries[own], sizes[own]});
  }
  fer_free(binaries[own]);
}

/* ---- Pipelines ---- */

fer_status fer_opencl_create_pipeline(fer_gpu* gpu, const fer_specialization* wanted,
                                      const char* folder, fer_gpu_pipeline** out_pipeline) {
  const fer_opencl* self = fer_opencl_of(gpu);
  if (wanted->shader->opencl_count == 0) {
    return fer_fail(FER_UNSUPPORTED, "it exists for Vulkan alone");
  }
  FER_TRY(
      fer_allocate(gpu->host_pool, sizeof(fer_opencl_program), FER_FOR_GRAPH, (void*)out_pipeline));
  fer_opencl_program* made = (fer_opencl_program*)*out_pipeline;
  for (int axis = 0; axis < 3; axis++) {
    made->group_size[axis] = wanted->constants[axis];
  }
  const build_options options = options_for(self, wanted);
  if (folder == NULL) {
    return build_source(self, wanted->shader, options.chars, &made->program);
  }
  const fer_gpu_cache_key key = key_for(self, wanted->shader, options.chars);
  made->program = restore(self, folder, &key, options.chars);
  if (made->program == NULL) {
    FER_TRY(build_source(self, wanted->shader, options.chars, &made->program));
    save(self, made->program, folder, &key);
  }
  return FER_OK;
}

void fer_opencl_destroy_pipeline(fer_gpu* gpu, fer_gpu_pipeline* pipeline) {
  forget_program(fer_opencl_of(gpu), &((fer_opencl_program*)pipeline)->program);
  fer_free(pipeline);
}
