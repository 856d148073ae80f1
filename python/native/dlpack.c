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

static bool is_on_gpu(const dlpack_tensor* tensor) {
  return tensor->device_type == DLPACK_OPENCL || tensor->device_type == DLPACK_VULKAN;
}

/* ---- Export ---- */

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
    if (!is_on_gpu(&exported->legacy.tensor)) {
      (void)fer_tensor_unmap(exported->tensor);
    }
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

static exported_tensor* new_export(fer_tensor* tensor, const fer_tensor_info* info,
                                   dlpack_tensor described, uint64_t flags) {
  exported_tensor* exported = calloc(1, sizeof(*exported) + (info->shape_count * sizeof(int64_t)));
  if (exported == NULL) {
    PyErr_NoMemory();
    return NULL;
  }
  described.rank = (int32_t)info->shape_count;
  described.bits = (uint8_t)fer_dtype_get_bits(info->dtype);
  described.lanes = 1;
  described.shape = (int64_t*)info->shape;
  described.strides = exported->strides;
  if (!is_on_gpu(&described) &&
      !glue_check(fer_tensor_map(tensor, !info->read_only, &described.data))) {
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

/* `place` has the device, and for a GPU the buffer and the offset. */
static PyObject* export_tensor(fer_tensor* tensor, dlpack_tensor place, bool versioned,
                               bool copied) {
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
  place.type_code = row->code;
  exported_tensor* exported = new_export(tensor, &info, place, flags);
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
  dlpack_tensor place = {0};
  PyObject* buffer = NULL;
  unsigned long long offset = 0;
  if (!PyArg_ParseTuple(arguments, "O(ii)(OK)pp", &handle, &place.device_type, &place.device_number,
                        &buffer, &offset, &versioned, &copied) ||
      !glue_take_pointer(buffer, &place.data)) {
    return NULL;
  }
  place.byte_offset = offset;
  fer_tensor* tensor = glue_take_handle(&glue_tensor_class, handle);
  return tensor != NULL ? export_tensor(tensor, place, versioned, copied) : NULL;
}

/* ---- Import ---- */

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
      tensor->device_type != DLPACK_ROCM_HOST && !is_on_gpu(tensor)) {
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
  if (tensor->data != NULL && !is_on_gpu(tensor)) {
    memory->first = (char*)tensor->data + tensor->byte_offset;
  }
  memory->read_only = (flags & DLPACK_READ_ONLY) != 0;
  return true;
}

/* What a capsule holds. */
typedef struct import {
  const dlpack_tensor* tensor;
  foreign_memory memory;
  fer_tensor* original; /* if Ferrule made the capsule */
} import;

static bool open_capsule(PyObject* capsule, import* opened) {
  if (PyCapsule_IsValid(capsule, legacy_name)) {
    dlpack_legacy* managed = PyCapsule_GetPointer(capsule, legacy_name);
    *opened = (import){&managed->tensor, {.release = delete_legacy, .owner = managed}, NULL};
    if (managed->deleter == free_legacy) {
      opened->original = ((exported_tensor*)managed->context)->tensor;
    }
    return describe_import(&managed->tensor, 0, &opened->memory);
  }
  dlpack_versioned* managed = PyCapsule_GetPointer(capsule, versioned_name);
  if (managed == NULL || managed->major != DLPACK_MAJOR) {
    PyErr_SetString(PyExc_BufferError, "expected an unused capsule of DLPack 1 or earlier");
    return false;
  }
  *opened = (import){&managed->tensor, {.release = delete_versioned, .owner = managed}, NULL};
  if (managed->deleter == free_versioned) {
    opened->original = ((exported_tensor*)managed->context)->tensor;
  }
  return describe_import(&managed->tensor, managed->flags, &opened->memory);
}

static bool borrow(const import* opened, fer_tensor* lender, fer_tensor** out_tensor) {
  const foreign_memory* memory = &opened->memory;
  return lender != NULL &&
         glue_check(fer_tensor_create_view(lender, memory->read_only, memory->release,
                                           memory->owner, out_tensor));
}

/* `wrap` makes a tensor of a device type, a buffer's handle, an offset, a type and a shape. */
static bool import_from_gpu(const import* opened, PyObject* wrap, fer_tensor** out_tensor) {
  const dlpack_tensor* tensor = opened->tensor;
  if (opened->original != NULL) {
    return borrow(opened, opened->original, out_tensor);
  }
  if (tensor->rank < 0 || !glue_is_row_major(&opened->memory)) {
    PyErr_SetString(PyExc_BufferError, "a tensor on a GPU must be contiguous and row-major");
    return false;
  }
  PyObject* handle =
      PyObject_CallFunction(wrap, "iNKiN", tensor->device_type, PyLong_FromVoidPtr(tensor->data),
                            (unsigned long long)tensor->byte_offset, opened->memory.dtype,
                            glue_give_int64_array(tensor->shape, (uint64_t)tensor->rank));
  const bool done =
      handle != NULL && borrow(opened, glue_take_handle(&glue_tensor_class, handle), out_tensor);
  Py_XDECREF(handle);
  return done;
}

static PyObject* tensor_from_dlpack(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* capsule = NULL;
  PyObject* wrap = NULL;
import opened;
  fer_tensor* tensor = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &capsule, &wrap) || !open_capsule(capsule, &opened) ||
      !(is_on_gpu(opened.tensor) ? import_from_gpu(&opened, wrap, &tensor)
                                 : glue_check(glue_wrap_memory(&opened.memory, &tensor)))) {
    return NULL;
  }
  /* The new name tells the capsule's destructor that the tensor has another owner. */
  const bool is_legacy = opened.memory.release == delete_legacy;
  PyCapsule_SetName(capsule, is_legacy ? "used_dltensor" : "used_dltensor_versioned");
  return glue_give_handle(&glue_tensor_class, tensor);
}

bool glue_add_dlpack(PyObject* module) {
  static PyMethodDef functions[] = {
      {"tensor_from_dlpack", tensor_from_dlpack, METH_VARARGS, NULL},
      {"tensor_to_dlpack", tensor_to_dlpack, METH_VARARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  return PyModule_AddFunctions(module, functions) == 0;
}
