/* What surrounds a native call: the GIL, and errors. */
#include "generated_glue.h"

static bool has_callbacks_under_locks;

void glue_expect_callbacks_under_locks(void) { has_callbacks_under_locks = true; }

PyThreadState* glue_leave_python(bool blocks) {
  return blocks || has_callbacks_under_locks ? PyEval_SaveThread() : NULL;
}

void glue_return_to_python(PyThreadState* thread) {
  if (thread != NULL) {
    PyEval_RestoreThread(thread);
  }
}

void glue_release_object(void* context) {
  if (Py_IsInitialized()) {
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject*)context);
    PyGILState_Release(state);
  }
}

PyObject* glue_raise(fer_status status) {
  if (PyErr_Occurred()) {
    return NULL;
  }
  /* Both are read before any Python code runs, since that could make another native call. */
  fer_shortage_info shortage = {.struct_size = sizeof(shortage)};
  (void)fer_error_get_shortage(&shortage);
  PyObject* message = glue_give_string(fer_error_get_message());

  PyObject* figures = message != NULL ? glue_give_shortage_info(&shortage) : NULL;
  PyObject* errors = figures != NULL ? PyImport_ImportModule("ferrule._errors") : NULL;
  if (errors != NULL) {
    PyObject* error = PyObject_CallMethod(errors, "from_status", "iOO", status, message, figures);
    if (error != NULL) {
      PyErr_SetObject((PyObject*)Py_TYPE(error), error);
      Py_DECREF(error);
    }
  }
  Py_XDECREF(errors);
  Py_XDECREF(figures);
  Py_XDECREF(message);
  return NULL;
}

bool glue_check(fer_status status) {
  if (status != FER_OK) {
    glue_raise(status);
  }
  return status == FER_OK;
}

bool glue_check_count(const char* function, Py_ssize_t count, Py_ssize_t expected) {
  if (count != expected) {
    PyErr_Format(PyExc_TypeError, "%s() takes %zd arguments, got %zd", function, expected, count);
  }
  return count == expected;
}
