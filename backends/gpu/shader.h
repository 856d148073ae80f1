/* A compute kernel's code for both APIs, and how it is called.
 *
 *                  Vulkan                               OpenCL, in the kernel "run"
 *   binding i      storage buffer i of set 0            arguments 2i and 2i+1: a global uchar
 *                                                       pointer, and a ulong offset in bytes
 *   parameters     push constants, from offset 0        the last argument: a struct of
 *                                                       FER_GPU_MAX_PARAMETERS uints
 *   constant i     specialisation constant i, a uint    the macro CONSTANT_<i>
 *
 * Constants 0 to 2 are the size of a work group. */
#ifndef FERRULE_BACKENDS_GPU_SHADER_H_
#define FERRULE_BACKENDS_GPU_SHADER_H_

#include <stddef.h>
#include <stdint.h>

enum {
  FER_GPU_MAX_BINDINGS = 8,
  FER_GPU_MAX_CONSTANTS = 32,
  FER_GPU_MAX_PARAMETERS = 32, /* 128 bytes, which every Vulkan device takes */
};

/* What a device can do beyond Vulkan 1.1 or OpenCL 1.2. In OpenCL C each that the device has is
 * also defined as a macro of the same name. */
enum {
  FER_GPU_NARROW_STORAGE = 1 << 0,  /* 8- and 16-bit loads and stores; OpenCL always has them */
  FER_GPU_HALF_ARITHMETIC = 1 << 1, /* fp16 in registers */
  FER_GPU_INT64 = 1 << 2,
  FER_GPU_SUBGROUPS = 1 << 3, /* vote, arithmetic and shuffle, with `subgroup_size` for certain */
  FER_GPU_MATRICES = 1 << 4,  /* KHR cooperative matrices: fp16 operands, fp32 sums */
};

typedef struct fer_spirv {
  uint32_t features; /* those that it needs */
  const uint32_t* words;
  size_t size; /* in bytes */
} fer_spirv;

typedef struct fer_shader {
  const char* name;
  int binding_count;
  const fer_spirv* spirv; /* builds of it; a device takes the first whose features it has */
  int spirv_count;
  const char* const* opencl; /* pieces of one OpenCL C source; none if it is for Vulkan alone */
  int opencl_count;
} fer_shader;

/* A shader with its constants set: what a pipeline is made from. Unused constants are zero. */
typedef struct fer_specialization {
  const fer_shader* shader;
  uint32_t constants[FER_GPU_MAX_CONSTANTS];
} fer_specialization;

#endif
