/* Custom operators written in Python. Their context is a ferrule._callback.Callback. */
#include "python/native/by_hand.h"

/* Turns the pending exception into the thread's failure. The run may be awaited on another thread,
 * so the exception itself is kept by ferrule._errors. */
static fer_status fail_with_exception(void) {
  PyObject* type = NULL;
  PyObject* error = NULL;
  PyObject* traceback = NULL;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback != NULL) {
    PyException_SetTraceback(error, traceback);
  }
  PyObject* errors = PyImport_ImportModule("ferrule._errors");
  PyObject* failure = errors != NULL ? PyObject_CallMethod(errors, "to_status", "O", error) : NULL;
  int status = FER_OPERATOR_FAILED;
  const char* message = "its callback raised an exception";
  if (failure == NULL || !PyArg_ParseTuple(failure, "iz", &status, &message)) {
    PyErr_Clear();
  }
  Py_XDECREF(errors);
  Py_XDECREF(traceback);
  Py_XDECREF(error);
  Py_XDECREF(type);
  if (message != NULL) {
    (void)fer_error_raise(status, message);
  }
  Py_XDECREF(failure);
  return status;
}

/* `out_result` may be NULL. */
static fer_status call_method(void* object, const char* name, fer_op_call* call,
                              void** out_result) {
  if (!Py_IsInitialized()) {
    return fer_error_raise(FER_CANCELLED, "Python has shut down");
  }
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject* result =
      PyObject_CallMethod(object, name, "N", glue_give_handle(&glue_op_call_class, call));
  const fer_status status = result != NULL ? FER_OK : fail_with_exception();
  if (out_result != NULL) {
    *out_result = result;
  } else {
    Py_XDECREF(result);
  }
  PyGILState_Release(state);
  return status;
}

static fer_status shape_in_python(void* context, fer_op_call* call) {
  return call_method(context, "shape", call, NULL);
}

static fer_status create_in_python(void* context, fer_op_call* call, void** out_state) {
  return call_method(context, "create", call, out_state);
}

static fer_status run_in_python(void* state, fer_op_call* call) {
  return call_method(state, "run", call, NULL);
}

static PyObject* registry_add_operator(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* handle = NULL;
  const char* domain = NULL;
  const char* name = NULL;
  int dynamic = 0;
  PyObject* callback = NULL;
  if (!PyArg_ParseTuple(arguments, "OsspO", &handle, &domain, &name, &dynamic, &callback)) {
    return NULL;
  }
  fer_registry* registry = glue_take_handle(&glue_registry_class, handle);
  if (registry == NULL) {
    return NULL;
  }
  glue_expect_callbacks_under_locks();
  if (!glue_check(fer_registry_add_operator(registry, domain, name, dynamic, shape_in_python,
                                            create_in_python, NULL, run_in_python,
                                            glue_release_object, glue_release_object, callback))) {
    return NULL;
  }
  Py_INCREF(callback);
  return Py_NewRef(Py_None);
}

bool glue_add_operators(PyObject* module) {
  static PyMethodDef functions[] = {
      {"registry_add_operator", registry_add_operator, METH_VARARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  return PyModule_AddFunctions(module, functions) == 0;
}
