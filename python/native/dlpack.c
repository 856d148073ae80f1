/* Tensors from and to DLPack capsules, without a copy. */
#include <stdlib.h>

#include "python/native/by_hand.h"
#include "python/native/dlpack_abi.h"

static const char legacy_name[] = "dltensor";
static const char versioned_name[] = "dltensor_versioned";

static const struct type_row {
  fer_dtype dtype;
  uint8_t code;
} types[] = {
    {FER_DTYPE_FLOAT16, DLPACK_FLOAT},
    {FER_DTYPE_FLOAT32, DLPACK_FLOAT},
    {FER_DTYPE_FLOAT64, DLPACK_FLOAT},
    {FER_DTYPE_INT2, DLPACK_INT},
    {FER_DTYPE_INT4, DLPACK_INT},
    {FER_DTYPE_INT8, DLPACK_INT},
    {FER_DTYPE_INT16, DLPACK_INT},
    {FER_DTYPE_INT32, DLPACK_INT},
    {FER_DTYPE_INT64, DLPACK_INT},
    {FER_DTYPE_UINT2, DLPACK_UINT},
    {FER_DTYPE_UINT4, DLPACK_UINT},
    {FER_DTYPE_UINT8, DLPACK_UINT},
    {FER_DTYPE_UINT16, DLPACK_UINT},
    {FER_DTYPE_UINT32, DLPACK_UINT},
    {FER_DTYPE_UINT64, DLPACK_UINT},
    {FER_DTYPE_BOOL, DLPACK_BOOL},
    {FER_DTYPE_BFLOAT16, DLPACK_BFLOAT},
    {FER_DTYPE_COMPLEX64, DLPACK_COMPLEX},
    {FER_DTYPE_COMPLEX128, DLPACK_COMPLEX},
    {FER_DTYPE_FLOAT8_E4M3FN, DLPACK_FLOAT8_E4M3FN},
    {FER_DTYPE_FLOAT8_E4M3FNUZ, DLPACK_FLOAT8_E4M3FNUZ},
    {FER_DTYPE_FLOAT8_E5M2, DLPACK_FLOAT8_E5M2},
    {FER_DTYPE_FLOAT8_E5M2FNUZ, DLPACK_FLOAT8_E5M2FNUZ},
    {FER_DTYPE_FLOAT8_E8M0FNU, DLPACK_FLOAT8_E8M0FNU},
    {FER_DTYPE_FLOAT6_E2M3FN, DLPACK_FLOAT6_E2M3FN},
    {FER_DTYPE_FLOAT6_E3M2FN, DLPACK_FLOAT6_E3M2FN},
    {FER_DTYPE_FLOAT4_E2M1FN, DLPACK_FLOAT4_E2M1FN},
    {FER_DTYPE_UNKNOWN, 0},
};

static void delete_legacy(void* context) {
  dlpack_legacy* managed = context;
  if (managed->deleter != NULL && Py_IsInitialized()) {
    managed->deleter(managed);
  }
}

static void delete_versioned(void* context) {
  dlpack_versioned* managed = context;
  if (managed->deleter != NULL && Py_IsInitialized()) {
    managed->deleter(managed);
  }
}

static bool describe_import(const dlpack_tensor* tensor, uint64_t flags, foreign_memory* memory) {
  if (tensor->device_type != DLPACK_CPU && tensor->device_type != DLPACK_CUDA_HOST &&
      tensor->device_type != DLPACK_ROCM_HOST) {
    PyErr_Format(PyExc_BufferError, "the tensor is on DLPack device type %d; move it to the CPU",
                 tensor->device_type);
    return false;
  }
  const struct type_row* row = types;
  while (row->dtype != FER_DTYPE_UNKNOWN &&
         (row->code != tensor->type_code || fer_dtype_get_bits(row->dtype) != tensor->bits)) {
    row++;
  }
  if (row->dtype == FER_DTYPE_UNKNOWN || tensor->lanes != 1 || (flags & DLPACK_SUB_BYTE_PADDED)) {
    PyErr_Format(PyExc_BufferError, "ONNX has no type for DLPack code %d of %d bits in %d lanes",
                 tensor->type_code, tensor->bits, tensor->lanes);
    return false;
  }
  memory->dtype = row->dtype;
  memory->rank = tensor->rank;
  memory->shape = tensor->shape;
  memory->strides = tensor->strides;
  memory->first = tensor->data != NULL ? (char*)tensor->data + tensor->byte_offset : NULL;
  memory->read_only = (flags & DLPACK_READ_ONLY) != 0;
  return true;
}

static bool open_capsule(PyObject* capsule, foreign_memory* memory) {
  if (PyCapsule_IsValid(capsule, legacy_name)) {
    dlpack_legacy* managed = PyCapsule_GetPointer(capsule, legacy_name);
    *memory = (foreign_memory){.release = delete_legacy, .owner = managed};
    return describe_import(&managed->tensor, 0, memory);
  }
  dlpack_versioned* managed = PyCapsule_GetPointer(capsule, versioned_name);
  if (managed == NULL || managed->major != DLPACK_MAJOR) {
    PyErr_SetString(PyExc_BufferError, "expected an unused capsule of DLPack 1 or earlier");
    return false;
  }
  *memory = (foreign_memory){.release = delete_versioned, .owner = managed};
  return describe_import(&managed->tensor, managed->flags, memory);
}

static PyObject* tensor_from_dlpack(PyObject* module, PyObject* capsule) {
  (void)module;
  foreign_memory memory;
  fer_tensor* tensor = NULL;
  if (!open_capsule(capsule, &memory) || !glue_check(glue_wrap_memory(&memory, &tensor))) {
    return NULL;
  }
  /* The new name tells the capsule's destructor that the tensor has another owner. */
  PyCapsule_SetName(capsule,
                    memory.release == delete_legacy ? "used_dltensor" : "used_dltensor_versioned");
  return glue_give_handle(&glue_tensor_class, tensor);
}

/* A consumer may delete it from any thread, and after Python has ended. */
typedef struct exported_tensor {
  dlpack_legacy legacy;
  dlpack_versioned versioned;
  fer_tensor* tensor;
  int64_t strides[];
} exported_tensor;

static void free_export(exported_tensor* exported) {
  /* The deleter is called with the GIL or without. Taking it is the one way to then give it up. */
  if (Py_IsInitialized()) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyThreadState* thread = glue_leave_python(false);
    (void)fer_tensor_unmap(exported->tensor);
    fer_tensor_release(exported->tensor);
    glue_return_to_python(thread);
    PyGILState_Release(state);
  }
  free(exported);
}

static void free_legacy(dlpack_legacy* self) { free_export(self->context); }
static void free_versioned(dlpack_versioned* self) { free_export(self->context); }

static void destroy_unused_capsule(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, legacy_name)) {
    free_legacy(PyCapsule_GetPointer(capsule, legacy_name));
  } else if (PyCapsule_IsValid(capsule, versioned_name)) {
    free_versioned(PyCapsule_GetPointer(capsule, versioned_name));
  }
}

static exported_tensor* new_export(fer_tensor* tensor, const fer_tensor_info* info, uint8_t code,
                                   uint64_t flags) {
  exported_tensor* exported = calloc(1, sizeof(*exported) + (info->shape_count * sizeof(int64_t)));
  if (exported == NULL) {
    PyErr_NoMemory();
    return NULL;
  }
  dlpack_tensor described = {.device_type = DLPACK_CPU,
                             .rank = (int32_t)info->shape_count,
                             .type_code = code,
                             .bits = (uint8_t)fer_dtype_get_bits(info->dtype),
                             .lanes = 1,
                             .shape = (int64_t*)info->shape,
                             .strides = exported->strides};
  if (!glue_check(fer_tensor_map(tensor, !info->read_only, &described.data))) {
    free(exported);
    return NULL;
  }
  glue_get_strides(info, exported->strides);
  fer_tensor_retain(tensor);
  exported->tensor = tensor;
  exported->legacy = (dlpack_legacy){described, exported, free_legacy};
  exported->versioned =
      (dlpack_versioned){DLPACK_MAJOR, DLPACK_MINOR, exported, free_versioned, flags, described};
  return exported;
}

static PyObject* export_tensor(fer_tensor* tensor, bool versioned, bool copied) {
  fer_tensor_info info = {.struct_size = sizeof(info)};
  if (!glue_check(fer_tensor_get_info(tensor, &info))) {
    return NULL;
  }
  const struct type_row* row = types;
  while (row->dtype != FER_DTYPE_UNKNOWN && row->dtype != info.dtype) {
    row++;
  }
  if (row->dtype == FER_DTYPE_UNKNOWN) {
    return PyErr_Format(PyExc_BufferError, "DLPack has no %s", fer_dtype_get_name(info.dtype));
  }
  if (info.read_only && !versioned) {
    return PyErr_Format(PyExc_BufferError, "a read-only tensor needs a consumer of DLPack 1");
  }
  const uint64_t flags = (info.read_only ? DLPACK_READ_ONLY : 0) | (copied ? DLPACK_COPIED : 0);
  exported_tensor* exported = new_export(tensor, &info, row->code, flags);
  if (exported == NULL) {
    return NULL;
  }
  PyObject* capsule =
      versioned ? PyCapsule_New(&exported->versioned, versioned_name, destroy_unused_capsule)
                : PyCapsule_New(&exported->legacy, legacy_name, destroy_unused_capsule);
  if (capsule == NULL) {
    free_export(exported);
  }
  return capsule;
}

static PyObject* tensor_to_dlpack(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* handle = NULL;
  int versioned = false;
  int copied = false;
  if (!PyArg_ParseTuple(arguments, "Opp", &handle, &versioned, &copied)) {
    return NULL;
  }
  fer_tensor* tensor = glue_take_handle(&glue_tensor_class, handle);
  return tensor != NULL ? export_tensor(tensor, versioned, copied) : NULL;
}

bool glue_add_dlpack(PyObject* module) {
  static PyMethodDef functions[] = {
      {"tensor_from_dlpack", tensor_from_dlpack, METH_O, NULL},
      {"tensor_to_dlpack", tensor_to_dlpack, METH_VARARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  return PyModule_AddFunctions(module, functions) == 0;
}
