/* What the generated glue and the hand-written parts of the extension share.
 *
 * A `take` function converts an argument, or sets an exception and returns false. Whatever must
 * outlive the native call goes into the list `*kept`, which is made on first use and which the
 * caller releases. A `give` function returns a new reference, or NULL with an exception set. */
#ifndef FERRULE_PYTHON_NATIVE_GLUE_H_
#define FERRULE_PYTHON_NATIVE_GLUE_H_

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "ferrule.h"

#define GLUE_FUNCTION(name, function) \
  {name, (PyCFunction)(void (*)(void))(function), METH_FASTCALL, NULL}

/* The Python class of one kind of handle. Each instance owns one reference. */
typedef struct glue_class {
  const char* name;
  void (*release)(void* handle);
  PyTypeObject* type;
} glue_class;

bool glue_add_class(PyObject* module, glue_class* handle_class);
bool glue_add_record(PyObject* module, PyStructSequence_Desc* layout, PyTypeObject** out_type);
bool glue_add_type(PyObject* module, PyType_Spec* spec, PyTypeObject** out_type);

/* Allocates and frees the zeroed instances of a type made by glue_add_type. */
void* glue_new_instance(PyTypeObject* type);
void glue_free_instance(PyObject* self);

/* Brackets a native call. The GIL is given up if the call `blocks`. Once Python code can be called
 * under one of the library's locks, it is given up for every call, since a thread that waited for
 * that lock with the GIL held would never get it. */
PyThreadState* glue_leave_python(bool blocks);
void glue_return_to_python(PyThreadState* thread);
void glue_expect_callbacks_under_locks(void);

/* A fer_release_callback that drops a reference to the object `context`, from any thread. */
void glue_release_object(void* context);

/* Raises the calling thread's last Ferrule error, unless an exception is pending. Returns NULL. */
PyObject* glue_raise(fer_status status);
/* Returns whether `status` is FER_OK, and raises otherwise. */
bool glue_check(fer_status status);
bool glue_check_count(const char* function, Py_ssize_t count, Py_ssize_t expected);

/* Returns the handle, which `object` still owns, or NULL with an exception set. */
void* glue_take_handle(const glue_class* handle_class, PyObject* object);
bool glue_take_int32(PyObject* object, int32_t* out_value);
bool glue_take_int64(PyObject* object, int64_t* out_value);
bool glue_take_uint64(PyObject* object, uint64_t* out_value);
bool glue_take_double(PyObject* object, double* out_value);
bool glue_take_bool(PyObject* object, int32_t* out_value);
bool glue_take_pointer(PyObject* object, void** out_value);
bool glue_take_string(PyObject** kept, PyObject* object, const char** out_text);
bool glue_take_path(PyObject** kept, PyObject* object, const char** out_path);
bool glue_take_bytes(PyObject** kept, PyObject* object, const void** out_data, uint64_t* out_size);
bool glue_take_int64_array(PyObject** kept, PyObject* object, const int64_t** out_items,
                           uint64_t* out_count);
bool glue_take_double_array(PyObject** kept, PyObject* object, const double** out_items,
                            uint64_t* out_count);
bool glue_take_uint64_array(PyObject** kept, PyObject* object, const uint64_t** out_items,
                            uint64_t* out_count);
bool glue_take_pointer_array(PyObject** kept, PyObject* object, void* const** out_items,
                             uint64_t* out_count);
/* Stores the array in the pointer variable at `out_pointer`. */
bool glue_take_handle_array(PyObject** kept, const glue_class* handle_class, PyObject* object,
                            void* out_pointer, uint64_t* out_count);

/* Takes over the reference to `handle`, on failure too. NULL gives None. */
PyObject* glue_give_handle(const glue_class* handle_class, void* handle);
/* NULL gives None. Bytes that are not UTF-8 become the surrogates that glue_take_string undoes. */
PyObject* glue_give_string(const char* text);
PyObject* glue_give_bytes(const void* data, uint64_t size);
PyObject* glue_give_int64_array(const int64_t* items, uint64_t count);
PyObject* glue_give_string_array(const char* const* items, uint64_t count);

static inline PyObject* glue_give_int32(int32_t value) { return PyLong_FromLong(value); }
static inline PyObject* glue_give_int64(int64_t value) { return PyLong_FromLongLong(value); }
static inline PyObject* glue_give_double(double value) { return PyFloat_FromDouble(value); }
static inline PyObject* glue_give_bool(int32_t value) { return PyBool_FromLong(value); }
static inline PyObject* glue_give_pointer(void* value) { return PyLong_FromVoidPtr(value); }
static inline PyObject* glue_give_uint64(uint64_t value) {
  return PyLong_FromUnsignedLongLong(value);
}

#endif /* FERRULE_PYTHON_NATIVE_GLUE_H_ */
