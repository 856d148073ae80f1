/* The binary layout of DLPack 1, and of the unversioned tensor that came before it. */
#ifndef FERRULE_PYTHON_NATIVE_DLPACK_ABI_H_
#define FERRULE_PYTHON_NATIVE_DLPACK_ABI_H_

#include <stdint.h>

enum { DLPACK_MAJOR = 1, DLPACK_MINOR = 1 };
/* The devices whose memory the host can read: its own, and that pinned by CUDA or ROCm. */
enum { DLPACK_CPU = 1, DLPACK_CUDA_HOST = 3, DLPACK_ROCM_HOST = 11 };
enum { DLPACK_OPENCL = 4, DLPACK_VULKAN = 7 };
enum { DLPACK_READ_ONLY = 1, DLPACK_COPIED = 2, DLPACK_SUB_BYTE_PADDED = 4 };

enum {
  DLPACK_INT = 0,
  DLPACK_UINT = 1,
  DLPACK_FLOAT = 2,
  DLPACK_BFLOAT = 4,
  DLPACK_COMPLEX = 5,
  DLPACK_BOOL = 6,
  DLPACK_FLOAT8_E4M3FN = 10,
  DLPACK_FLOAT8_E4M3FNUZ = 11,
  DLPACK_FLOAT8_E5M2 = 12,
  DLPACK_FLOAT8_E5M2FNUZ = 13,
  DLPACK_FLOAT8_E8M0FNU = 14,
  DLPACK_FLOAT6_E2M3FN = 15,
  DLPACK_FLOAT6_E3M2FN = 16,
  DLPACK_FLOAT4_E2M1FN = 17,
};

typedef struct dlpack_tensor {
  void* data;
  int32_t device_type;
  int32_t device_number;
  int32_t rank;
  uint8_t type_code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides; /* in elements, or NULL for row-major order */
  uint64_t byte_offset;
} dlpack_tensor;

typedef struct dlpack_legacy {
  dlpack_tensor tensor;
  void* context;
  void (*deleter)(struct dlpack_legacy* self);
} dlpack_legacy;

typedef struct dlpack_versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(struct dlpack_versioned* self);
  uint64_t flags;
  dlpack_tensor tensor;
} dlpack_versioned;

#endif
