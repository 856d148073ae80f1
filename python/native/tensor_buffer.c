/* TensorBuffer: a tensor's memory by the buffer protocol. It is the base of ferrule.Tensor, and the
 * owner of every result array. */
#include "python/native/by_hand.h"

/* What may be done to a tensor on a GPU. Mapping it may copy, so it is never done unasked. */
enum { DEVICE_REFUSED, DEVICE_READ, DEVICE_WRITTEN };

typedef struct tensor_buffer {
  PyObject base;
  fer_tensor* tensor;
  /* Shows the types that the struct module lacks as unsigned integers, and packed ones as bytes. */
  bool as_bits;
  int device_access;
} tensor_buffer;

static PyTypeObject* buffer_type;

static const char* const formats[] = {
    [FER_DTYPE_FLOAT32] = "f",
    [FER_DTYPE_UINT8] = "B",
    [FER_DTYPE_INT8] = "b",
    [FER_DTYPE_UINT16] = "H",
    [FER_DTYPE_INT16] = "h",
    [FER_DTYPE_INT32] = "i",
    [FER_DTYPE_BOOL] = "?",
    [FER_DTYPE_FLOAT16] = "e",
    [FER_DTYPE_FLOAT64] = "d",
    [FER_DTYPE_UINT32] = "I",
    [FER_DTYPE_COMPLEX64] = "Zf",
    [FER_DTYPE_COMPLEX128] = "Zd",
    [FER_DTYPE_INT64] = sizeof(long) == sizeof(int64_t) ? "l" : "q",
    [FER_DTYPE_UINT64] = sizeof(long) == sizeof(int64_t) ? "L" : "Q",
};

static PyObject* new_buffer(PyTypeObject* type, fer_tensor* tensor, bool as_bits,
                            int device_access) {
  tensor_buffer* buffer = glue_new_instance(type);
  if (buffer != NULL) {
    fer_tensor_retain(tensor);
    buffer->tensor = tensor;
    buffer->as_bits = as_bits;
    buffer->device_access = device_access;
  }
  return (PyObject*)buffer;
}

PyObject* glue_new_tensor_buffer(fer_tensor* tensor) {
  return new_buffer(buffer_type, tensor, false, DEVICE_REFUSED);
}

static PyObject* buffer_new(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  (void)keywords;
  PyObject* handle = NULL;
  int as_bits = false;
  int device_access = DEVICE_REFUSED;
  if (!PyArg_ParseTuple(arguments, "O|pi", &handle, &as_bits, &device_access)) {
    return NULL;
  }
  fer_tensor* tensor = glue_take_handle(&glue_tensor_class, handle);
  return tensor != NULL ? new_buffer(type, tensor, as_bits, device_access) : NULL;
}

static void buffer_dealloc(PyObject* self) {
  PyThreadState* thread = glue_leave_python(false);
  fer_tensor_release(((tensor_buffer*)self)->tensor);
  glue_return_to_python(thread);
  glue_free_instance(self);
}

static const char* find_format(const tensor_buffer* buffer, fer_dtype dtype) {
  if (dtype < (fer_dtype)(sizeof(formats) / sizeof(formats[0]))) {
    return formats[dtype];
  }
  if (!buffer->as_bits) {
    return NULL;
  }
  return dtype == FER_DTYPE_BFLOAT16 ? "H" : "B";
}

static bool asks_for(int flags, int request) { return (flags & request) == request; }

/* Says why the request cannot be met, or returns NULL. */
static const char* find_refusal(const tensor_buffer* buffer, const fer_tensor_info* info,
                                const char* format, int flags) {
  const bool takes_strides =
      asks_for(flags, PyBUF_STRIDES) && !asks_for(flags, PyBUF_C_CONTIGUOUS) &&
      !asks_for(flags, PyBUF_F_CONTIGUOUS) && !asks_for(flags, PyBUF_ANY_CONTIGUOUS);
  if (!glue_is_on_host(info) && buffer->device_access == DEVICE_REFUSED) {
    return "the tensor is on a GPU; use map(), or numpy() for a copy";
  }
  if (format == NULL) {
    return "the buffer protocol cannot express this tensor's type; use numpy() or DLPack";
  }
  if ((flags & PyBUF_WRITABLE) && info->read_only) {
    return "the tensor is read-only";
  }
  if (info->strides != NULL && !takes_strides) {
    return "the tensor is not contiguous";
  }
  if (asks_for(flags, PyBUF_F_CONTIGUOUS) && info->shape_count > 1) {
    return "the tensor is not in column-major order";
  }
  return NULL;
}

static bool describe_layout(const fer_tensor_info* info, bool is_packed, Py_buffer* view) {
  int64_t strides[PyBUF_MAX_NDIM];
  glue_get_strides(info, strides);
  view->ndim = is_packed ? 1 : (int)info->shape_count;
  view->shape = PyMem_Calloc((2 * (size_t)view->ndim) + 1, sizeof(Py_ssize_t));
  if (view->shape == NULL) {
    PyErr_NoMemory();
    return false;
  }
  view->internal = view->shape;
  view->strides = view->shape + view->ndim;
  for (int axis = 0; axis < view->ndim; axis++) {
    view->shape[axis] = is_packed ? view->len : (Py_ssize_t)info->shape[axis];
    view->strides[axis] = is_packed ? 1 : (Py_ssize_t)strides[axis] * view->itemsize;
  }
  return true;
}

static int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const tensor_buffer* buffer = (tensor_buffer*)self;
  *view = (Py_buffer){.ndim = 1};
  fer_tensor_info info = {.struct_size = sizeof(info)};
  if (!glue_check(fer_tensor_get_info(buffer->tensor, &info))) {
    return -1;
  }
  info.read_only = info.read_only || buffer->device_access == DEVICE_READ;
  const char* format = find_format(buffer, info.dtype);
  const char* refusal = find_refusal(buffer, &info, format, flags);
  if (refusal != NULL) {
    PyErr_SetString(PyExc_BufferError, refusal);
    return -1;
  }
  const int bits = fer_dtype_get_bits(info.dtype);
  view->len = (Py_ssize_t)info.size;
  view->itemsize = (bits + 7) / 8;
  view->readonly = info.read_only;
  view->format = (flags & PyBUF_FORMAT) ? (char*)format : NULL;
  if (((flags & PyBUF_ND) && !describe_layout(&info, bits < 8, view)) ||
      !glue_check(fer_tensor_map(buffer->tensor, !info.read_only, &view->buf))) {
    PyMem_Free(view->internal);
    return -1;
  }
  if (!asks_for(flags, PyBUF_STRIDES)) {
    view->strides = NULL;
  }
  view->obj = Py_NewRef(self);
  return 0;
}

static void release_buffer(PyObject* self, Py_buffer* view) {
  if (!glue_check(fer_tensor_unmap(((tensor_buffer*)self)->tensor))) {
    PyErr_WriteUnraisable(self);
  }
  PyMem_Free(view->internal);
}

bool glue_add_tensor_buffer(PyObject* module) {
  PyType_Slot slots[] = {
      {Py_tp_new, (void*)buffer_new},
      {Py_tp_dealloc, (void*)buffer_dealloc},
      {Py_bf_getbuffer, (void*)get_buffer},
      {Py_bf_releasebuffer, (void*)release_buffer},
      {0, NULL},
  };
  PyType_Spec spec = {.name = "ferrule._native.TensorBuffer",
                      .basicsize = sizeof(tensor_buffer),
                      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                      .slots = slots};
  return glue_add_type(module, &spec, &buffer_type);
}
