/* Lets Ctrl-C stop a run. */
#include "python/native/by_hand.h"

static bool is_main_thread(void) {
  PyObject* threading = PyImport_ImportModule("threading");
  PyObject* main = threading != NULL ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
  PyObject* identity = main != NULL ? PyObject_GetAttrString(main, "ident") : NULL;
  const bool is_main =
      identity != NULL && PyLong_AsUnsignedLong(identity) == PyThread_get_thread_ident();
  Py_XDECREF(identity);
  Py_XDECREF(main);
  Py_XDECREF(threading);
  return is_main;
}

/* Only the main thread handles signals, so any other stops asking for the GIL. */
static int32_t check_signals(void* context) {
  bool* keep_checking = context;
  if (!*keep_checking || !Py_IsInitialized()) {
    return false;
  }
  const PyGILState_STATE state = PyGILState_Ensure();
  *keep_checking = !PyErr_Occurred() && PyErr_CheckSignals() == 0 && is_main_thread();
  const bool raised = PyErr_Occurred() != NULL;
  PyGILState_Release(state);
  return raised;
}

bool glue_execute(fer_run* run) {
  bool keep_checking = true;
  if (!glue_check(fer_run_set_watch(run, check_signals, &keep_checking))) {
    return false;
  }
  PyThreadState* thread = glue_leave_python(true);
  const fer_status status = fer_run_execute(run);
  (void)fer_run_set_watch(run, NULL, NULL);
  glue_return_to_python(thread);
  return glue_check(status) && !PyErr_Occurred();
}

static PyObject* run_execute_interruptibly(PyObject* module, PyObject* argument) {
  (void)module;
  fer_run* run = glue_take_handle(&glue_run_class, argument);
  return run != NULL && glue_execute(run) ? Py_NewRef(Py_None) : NULL;
}

bool glue_add_interrupts(PyObject* module) {
  static PyMethodDef functions[] = {
      {"run_execute_interruptibly", run_execute_interruptibly, METH_O, NULL},
      {NULL, NULL, 0, NULL},
  };
  return PyModule_AddFunctions(module, functions) == 0;
}
