/* NumPy arrays as tensors and back, without a copy and without NumPy's C API. */
#include "python/native/by_hand.h"

enum { NUMPY_DTYPE_END = FER_DTYPE_COMPLEX128 + 1 };

static PyObject* array_type;
static PyObject* dtype_attribute;
/* NumPy's own instance of each type that it shares with ONNX, by code; else NULL. */
static PyObject* numpy_dtypes[NUMPY_DTYPE_END];

/* Leaves `*out_tensor` NULL if the array's strides are not whole elements. */
static bool wrap_array(PyObject* array, fer_dtype dtype, fer_tensor** out_tensor) {
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_STRIDES) != 0) {
    return false;
  }
  int64_t shape[PyBUF_MAX_NDIM];
  int64_t strides[PyBUF_MAX_NDIM];
  bool fits = view.itemsize > 0 && view.itemsize * 8 == fer_dtype_get_bits(dtype);
  for (int axis = 0; fits && axis < view.ndim; axis++) {
    shape[axis] = view.shape[axis];
    strides[axis] = view.strides[axis] / view.itemsize;
    fits = view.strides[axis] % view.itemsize == 0;
  }
  const foreign_memory memory = {dtype,         view.ndim,           shape, strides, view.buf,
                                 view.readonly, glue_release_object, array};
  /* An array's memory stays in place for as long as the array is referenced. */
  PyBuffer_Release(&view);
  if (fits && !glue_check(glue_wrap_memory(&memory, out_tensor))) {
    return false;
  }
  if (fits) {
    Py_INCREF(array);
  }
  return true;
}

/* An array that was unpickled has a copy of NumPy's own instance. */
static bool is_dtype(PyObject* dtype, fer_dtype code) {
  PyObject* known = numpy_dtypes[code];
  return known != NULL && Py_TYPE(known) == Py_TYPE(dtype) &&
         PyObject_RichCompareBool(known, dtype, Py_EQ) == 1;
}

fer_tensor* glue_try_wrap_array(PyObject* object) {
  if ((PyObject*)Py_TYPE(object) != array_type) {
    return NULL;
  }
  PyObject* dtype = PyObject_GetAttr(object, dtype_attribute);
  fer_dtype code = FER_DTYPE_FLOAT32;
  while (dtype != NULL && code < NUMPY_DTYPE_END && !is_dtype(dtype, code)) {
    code++;
  }
  fer_tensor* tensor = NULL;
  if (dtype == NULL || (code < NUMPY_DTYPE_END && !wrap_array(object, code, &tensor))) {
    PyErr_Clear();
  }
  Py_XDECREF(dtype);
  return tensor;
}

bool glue_try_make_array(fer_tensor* tensor, PyObject** out_array) {
  *out_array = NULL;
  fer_tensor_info info = {.struct_size = sizeof(info)};
  if (!glue_check(fer_tensor_get_info(tensor, &info))) {
    return false;
  }
  if (info.dtype >= NUMPY_DTYPE_END || numpy_dtypes[info.dtype] == NULL || info.strides != NULL ||
      !glue_is_on_host(&info)) {
    return true;
  }
  PyObject* shape = glue_give_int64_array(info.shape, info.shape_count);
  PyObject* buffer = shape != NULL ? glue_new_tensor_buffer(tensor) : NULL;
  if (buffer != NULL) {
    *out_array =
        PyObject_CallFunctionObjArgs(array_type, shape, numpy_dtypes[info.dtype], buffer, NULL);
  }
  Py_XDECREF(buffer);
  Py_XDECREF(shape);
  return *out_array != NULL;
}

static PyObject* tensor_wrap_array(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* array = NULL;
  int dtype = 0;
  fer_tensor* tensor = NULL;
  if (!PyArg_ParseTuple(arguments, "O!i", array_type, &array, &dtype) ||
      !wrap_array(array, dtype, &tensor)) {
    return NULL;
  }
  return glue_give_handle(&glue_tensor_class, tensor);
}

static bool find_numpy_types(PyObject* numpy) {
  for (fer_dtype code = FER_DTYPE_FLOAT32; code < NUMPY_DTYPE_END; code++) {
    if (code == FER_DTYPE_STRING) {
      continue;
    }
    numpy_dtypes[code] = PyObject_CallMethod(numpy, "dtype", "s", fer_dtype_get_name(code));
    if (numpy_dtypes[code] == NULL) {
      return false;
    }
  }
  array_type = PyObject_GetAttrString(numpy, "ndarray");
  return array_type != NULL;
}

bool glue_add_arrays(PyObject* module) {
  static PyMethodDef functions[] = {
      {"tensor_wrap_array", tensor_wrap_array, METH_VARARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  dtype_attribute = PyUnicode_InternFromString("dtype");
  PyObject* numpy = dtype_attribute != NULL ? PyImport_ImportModule("numpy") : NULL;
  const bool found = numpy != NULL && find_numpy_types(numpy);
  Py_XDECREF(numpy);
  return found && PyModule_AddFunctions(module, functions) == 0;
}
