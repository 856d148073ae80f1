/* Numbers, strings and arrays, between Python and C. */
#include "python/native/glue.h"

/* Takes over the reference to `object`, which is NULL if making it failed. */
static bool keep(PyObject** kept, PyObject* object) {
  if (object == NULL) {
    return false;
  }
  if (*kept == NULL) {
    *kept = PyList_New(0);
  }
  bool is_kept = *kept != NULL && PyList_Append(*kept, object) == 0;
  Py_DECREF(object);
  return is_kept;
}

bool glue_take_int64(PyObject* object, int64_t* out_value) {
  *out_value = PyLong_AsLongLong(object);
  return *out_value != -1 || !PyErr_Occurred();
}

bool glue_take_int32(PyObject* object, int32_t* out_value) {
  int64_t value = 0;
  if (!glue_take_int64(object, &value)) {
    return false;
  }
  if (value < INT32_MIN || value > INT32_MAX) {
    PyErr_Format(PyExc_OverflowError, "%R does not fit in 32 bits", object);
    return false;
  }
  *out_value = (int32_t)value;
  return true;
}

bool glue_take_uint64(PyObject* object, uint64_t* out_value) {
  PyObject* number = PyNumber_Index(object);
  if (number == NULL) {
    return false;
  }
  *out_value = PyLong_AsUnsignedLongLong(number);
  Py_DECREF(number);
  return *out_value != UINT64_MAX || !PyErr_Occurred();
}

bool glue_take_double(PyObject* object, double* out_value) {
  *out_value = PyFloat_AsDouble(object);
  return !PyErr_Occurred();
}

bool glue_take_bool(PyObject* object, int32_t* out_value) {
  *out_value = PyObject_IsTrue(object);
  return *out_value >= 0;
}

bool glue_take_pointer(PyObject* object, void** out_value) {
  *out_value = PyLong_AsVoidPtr(object);
  return !PyErr_Occurred();
}

/* Takes over `bytes`, and refuses a NUL inside them. */
static bool keep_text(PyObject** kept, PyObject* bytes, const char** out_text) {
  char* text = NULL;
  if (!keep(kept, bytes) || PyBytes_AsStringAndSize(bytes, &text, NULL) != 0) {
    return false;
  }
  *out_text = text;
  return true;
}

bool glue_take_string(PyObject** kept, PyObject* object, const char** out_text) {
  if (!PyUnicode_Check(object)) {
    PyErr_Format(PyExc_TypeError, "expected a str, got %R", object);
    return false;
  }
  return keep_text(kept, PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape"), out_text);
}

bool glue_take_path(PyObject** kept, PyObject* object, const char** out_path) {
  PyObject* bytes = NULL;
  return PyUnicode_FSConverter(object, (void*)&bytes) != 0 && keep_text(kept, bytes, out_path);
}

bool glue_take_bytes(PyObject** kept, PyObject* object, const void** out_data, uint64_t* out_size) {
  /* The view pins the memory for as long as it is kept. */
  PyObject* view = PyMemoryView_FromObject(object);
  Py_buffer buffer;
  if (!keep(kept, view) || PyObject_GetBuffer(view, &buffer, PyBUF_SIMPLE) != 0) {
    return false;
  }
  *out_data = buffer.buf;
  *out_size = (uint64_t)buffer.len;
  PyBuffer_Release(&buffer);
  return true;
}

/* Keeps the items of `object` as a tuple, and returns room for one C value for each. */
static void* keep_items(PyObject** kept, PyObject* object, PyObject** out_tuple,
                        uint64_t* out_count) {
  *out_tuple = PySequence_Tuple(object);
  if (!keep(kept, *out_tuple)) {
    return NULL;
  }
  Py_ssize_t count = PyTuple_Size(*out_tuple);
  *out_count = (uint64_t)count;
  PyObject* room = PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)sizeof(int64_t));
  return keep(kept, room) ? PyByteArray_AsString(room) : NULL;
}

bool glue_take_int64_array(PyObject** kept, PyObject* object, const int64_t** out_items,
                           uint64_t* out_count) {
  PyObject* tuple = NULL;
  int64_t* items = keep_items(kept, object, &tuple, out_count);
  for (uint64_t i = 0; items != NULL && i < *out_count; i++) {
    if (!glue_take_int64(PyTuple_GetItem(tuple, (Py_ssize_t)i), &items[i])) {
      return false;
    }
  }
  *out_items = items;
  return items != NULL;
}

bool glue_take_double_array(PyObject** kept, PyObject* object, const double** out_items,
                            uint64_t* out_count) {
  PyObject* tuple = NULL;
  double* items = keep_items(kept, object, &tuple, out_count);
  for (uint64_t i = 0; items != NULL && i < *out_count; i++) {
    if (!glue_take_double(PyTuple_GetItem(tuple, (Py_ssize_t)i), &items[i])) {
      return false;
    }
  }
  *out_items = items;
  return items != NULL;
}

bool glue_take_uint64_array(PyObject** kept, PyObject* object, const uint64_t** out_items,
                            uint64_t* out_count) {
  PyObject* tuple = NULL;
  uint64_t* items = keep_items(kept, object, &tuple, out_count);
  for (uint64_t i = 0; items != NULL && i < *out_count; i++) {
    if (!glue_take_uint64(PyTuple_GetItem(tuple, (Py_ssize_t)i), &items[i])) {
      return false;
    }
  }
  *out_items = items;
  return items != NULL;
}

bool glue_take_pointer_array(PyObject** kept, PyObject* object, void* const** out_items,
                             uint64_t* out_count) {
  PyObject* tuple = NULL;
  void** items = keep_items(kept, object, &tuple, out_count);
  for (uint64_t i = 0; items != NULL && i < *out_count; i++) {
    if (!glue_take_pointer(PyTuple_GetItem(tuple, (Py_ssize_t)i), &items[i])) {
      return false;
    }
  }
  *out_items = items;
  return items != NULL;
}

bool glue_take_handle_array(PyObject** kept, const glue_class* handle_class, PyObject* object,
                            void* out_pointer, uint64_t* out_count) {
  PyObject* tuple = NULL;
  void** items = keep_items(kept, object, &tuple, out_count);
  for (uint64_t i = 0; items != NULL && i < *out_count; i++) {
    items[i] = glue_take_handle(handle_class, PyTuple_GetItem(tuple, (Py_ssize_t)i));
    if (items[i] == NULL) {
      return false;
    }
  }
  memcpy(out_pointer, (const void*)&items, sizeof(items));
  return items != NULL;
}

PyObject* glue_give_string(const char* text) {
  if (text == NULL) {
    return Py_NewRef(Py_None);
  }
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

PyObject* glue_give_bytes(const void* data, uint64_t size) {
  return PyBytes_FromStringAndSize(size == 0 ? "" : data, (Py_ssize_t)size);
}

/* Takes over `item`, and clears `*tuple` if it is NULL. */
static void set_item(PyObject** tuple, uint64_t index, PyObject* item) {
  if (item == NULL || PyTuple_SetItem(*tuple, (Py_ssize_t)index, item) != 0) {
    Py_CLEAR(*tuple);
  }
}

PyObject* glue_give_int64_array(const int64_t* items, uint64_t count) {
  PyObject* tuple = PyTuple_New((Py_ssize_t)count);
  for (uint64_t i = 0; tuple != NULL && i < count; i++) {
    set_item(&tuple, i, glue_give_int64(items[i]));
  }
  return tuple;
}

PyObject* glue_give_string_array(const char* const* items, uint64_t count) {
  PyObject* tuple = PyTuple_New((Py_ssize_t)count);
  for (uint64_t i = 0; tuple != NULL && i < count; i++) {
    set_item(&tuple, i, glue_give_string(items[i]));
  }
  return tuple;
}
