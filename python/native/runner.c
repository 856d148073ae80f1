/* Runner: the whole of Session.run() in one native call. Plain arrays go in and out without any
 * Python code running; everything else goes through the converters that it is given. */
#include "python/native/by_hand.h"

typedef struct runner {
  PyObject base;
  PyObject* arguments; /* owns the session and all the objects below */
  fer_session* session;
  PyObject* input_indexes; /* dict from name to index */
  PyObject* output_names;  /* tuple */
  PyObject* results;       /* tuple of the indexes of the outputs that no state keeps */
  PyObject* to_value;      /* (input index, object) -> Value */
  PyObject* from_value;    /* Value -> object */
  PyObject* select;        /* output names -> tuple of indexes */
  fer_run* idle_run; /* guarded by the GIL; a call takes it, and other threads make their own */
} runner;

static PyTypeObject* runner_type;

static PyObject* runner_new(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  (void)keywords;
  runner* self = glue_new_instance(type);
  if (self == NULL) {
    return NULL;
  }
  self->arguments = Py_NewRef(arguments);
  PyObject* session = NULL;
  if (PyArg_ParseTuple(arguments, "OO!O!O!OOO", &session, &PyDict_Type, &self->input_indexes,
                       &PyTuple_Type, &self->output_names, &PyTuple_Type, &self->results,
                       &self->to_value, &self->from_value, &self->select)) {
    self->session = glue_take_handle(&glue_session_class, session);
  }
  if (self->session == NULL) {
    Py_CLEAR(self);
  }
  return (PyObject*)self;
}

static void release_run(fer_run* run) {
  if (run != NULL) {
    PyThreadState* thread = glue_leave_python(true);
    fer_run_release(run);
    glue_return_to_python(thread);
  }
}

static void runner_dealloc(PyObject* object) {
  runner* self = (runner*)object;
  release_run(self->idle_run);
  Py_DECREF(self->arguments);
  glue_free_instance(object);
}

static fer_run* take_run(runner* self) {
  fer_run* run = self->idle_run;
  self->idle_run = NULL;
  if (run == NULL) {
    PyThreadState* thread = glue_leave_python(false);
    const fer_status status = fer_run_create(self->session, &run);
    glue_return_to_python(thread);
    glue_check(status);
  }
  return run;
}

static void give_back_run(runner* self, fer_run* run) {
  PyThreadState* thread = glue_leave_python(false);
  const fer_status status = fer_run_reset(run);
  glue_return_to_python(thread);
  if (status == FER_OK && self->idle_run == NULL) {
    self->idle_run = run;
  } else {
    release_run(run);
  }
}

/* Has the library word the error for a name that is not among the inputs. */
static void raise_unknown_input(const runner* self, PyObject* name) {
  PyObject* kept = NULL;
  const char* text = NULL;
  fer_model* model = NULL;
  uint64_t index = 0;
  if (glue_take_string(&kept, name, &text) &&
      glue_check(fer_session_get_model(self->session, &model)) &&
      glue_check(fer_model_find_input(model, text, &index))) {
    PyErr_SetObject(PyExc_KeyError, name);
  }
  fer_model_release(model);
  Py_XDECREF(kept);
}

static bool bind_converted(const runner* self, fer_run* run, PyObject* index, PyObject* object) {
  PyObject* handle = PyObject_CallFunctionObjArgs(self->to_value, index, object, NULL);
  fer_value* value = handle != NULL ? glue_take_handle(&glue_value_class, handle) : NULL;
  const bool is_bound =
      value != NULL && glue_check(fer_run_bind_input_value(run, PyLong_AsSize_t(index), value));
  Py_XDECREF(handle);
  return is_bound;
}

static bool bind_input(const runner* self, fer_run* run, PyObject* name, PyObject* object) {
  PyObject* index = PyDict_GetItemWithError(self->input_indexes, name);
  if (index == NULL) {
    raise_unknown_input(self, name);
    return false;
  }
  fer_tensor* tensor = glue_try_wrap_array(object);
  if (tensor == NULL) {
    return bind_converted(self, run, index, object);
  }
  const bool is_bound = glue_check(fer_run_bind_input(run, PyLong_AsSize_t(index), tensor));
  fer_tensor_release(tensor);
  return is_bound;
}

static bool bind_inputs(const runner* self, fer_run* run, PyObject* feeds) {
  Py_ssize_t position = 0;
  PyObject* name = NULL;
  PyObject* object = NULL;
  bool is_bound = true;
  while (is_bound && PyDict_Next(feeds, &position, &name, &object)) {
    Py_INCREF(name);
    Py_INCREF(object);
    is_bound = bind_input(self, run, name, object);
    Py_DECREF(object);
    Py_DECREF(name);
  }
  return is_bound;
}

static bool select_outputs(const runner* self, fer_run* run, PyObject* selection) {
  bool is_selected = true;
  for (Py_ssize_t i = 0; is_selected && i < PyTuple_Size(self->output_names); i++) {
    is_selected = glue_check(fer_run_select_output(run, (uint64_t)i, false));
  }
  for (Py_ssize_t i = 0; is_selected && i < PyTuple_Size(selection); i++) {
    const size_t index = PyLong_AsSize_t(PyTuple_GetItem(selection, i));
    is_selected = glue_check(fer_run_select_output(run, index, true));
  }
  return is_selected && !PyErr_Occurred();
}

static PyObject* convert_output(const runner* self, fer_run* run, uint64_t index) {
  fer_value* value = NULL;
  if (!glue_check(fer_run_get_output_value(run, index, &value))) {
    return NULL;
  }
  fer_tensor* tensor = NULL;
  PyObject* result = NULL;
  const bool failed =
      fer_value_get_tensor(value, &tensor) == FER_OK && !glue_try_make_array(tensor, &result);
  fer_tensor_release(tensor);
  if (failed || result != NULL) {
    fer_value_release(value);
    return result;
  }
  return PyObject_CallFunction(self->from_value, "N", glue_give_handle(&glue_value_class, value));
}

static PyObject* collect_outputs(const runner* self, fer_run* run, PyObject* selection) {
  const Py_ssize_t count = PyTuple_Size(selection);
  PyObject* results = PyDict_New();
  for (Py_ssize_t i = 0; results != NULL && i < count; i++) {
    const Py_ssize_t index = PyLong_AsSsize_t(PyTuple_GetItem(selection, i));
    PyObject* result = convert_output(self, run, (uint64_t)index);
    if (result == NULL ||
        PyDict_SetItem(results, PyTuple_GetItem(self->output_names, index), result) != 0) {
      Py_CLEAR(results);
    }
    Py_XDECREF(result);
  }
  return results;
}

static bool bind_state(fer_run* run, PyObject* handle) {
  if (handle == Py_None) {
    return true;
  }
  fer_state* state = glue_take_handle(&glue_state_class, handle);
  return state != NULL && glue_check(fer_run_bind_state(run, state));
}

static PyObject* run_feeds(runner* self, PyObject* feeds, PyObject* selection, PyObject* state) {
  fer_run* run = take_run(self);
  if (run == NULL) {
    return NULL;
  }
  PyObject* results = NULL;
  if (bind_inputs(self, run, feeds) && bind_state(run, state) &&
      (selection == self->results || select_outputs(self, run, selection)) && glue_execute(run)) {
    results = collect_outputs(self, run, selection);
  }
  give_back_run(self, run);
  return results;
}

static PyObject* as_dict(PyObject* feeds) {
  if (PyDict_CheckExact(feeds)) {
    return Py_NewRef(feeds);
  }
  if (!PyObject_HasAttrString(feeds, "keys")) {
    return PyErr_Format(PyExc_TypeError, "expected a mapping from input names to values, got %R",
                        Py_TYPE(feeds));
  }
  return PyObject_CallFunctionObjArgs((PyObject*)&PyDict_Type, feeds, NULL);
}

static PyObject* runner_run(PyObject* object, PyObject* const* arguments, Py_ssize_t count) {
  runner* self = (runner*)object;
  PyObject* feeds = glue_check_count("run", count, 3) ? as_dict(arguments[0]) : NULL;
  if (feeds == NULL) {
    return NULL;
  }
  PyObject* results = NULL;
  if (arguments[1] == Py_None) {
    results = run_feeds(self, feeds, self->results, arguments[2]);
  } else {
    PyObject* selection = PyObject_CallFunctionObjArgs(self->select, arguments[1], NULL);
    results = selection != NULL ? run_feeds(self, feeds, selection, arguments[2]) : NULL;
    Py_XDECREF(selection);
  }
  Py_DECREF(feeds);
  return results;
}

static PyObject* runner_drop_idle_run(PyObject* object, PyObject* unused) {
  (void)unused;
  runner* self = (runner*)object;
  fer_run* run = self->idle_run;
  self->idle_run = NULL;
  release_run(run);
  return Py_NewRef(Py_None);
}

bool glue_add_runner(PyObject* module) {
  static PyMethodDef methods[] = {
      GLUE_FUNCTION("run", runner_run),
      {"drop_idle_run", runner_drop_idle_run, METH_NOARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  PyType_Slot slots[] = {
      {Py_tp_new, (void*)runner_new},
      {Py_tp_dealloc, (void*)runner_dealloc},
      {Py_tp_methods, methods},
      {0, NULL},
  };
  PyType_Spec spec = {.name = "ferrule._native.Runner",
                      .basicsize = sizeof(runner),
                      .flags = Py_TPFLAGS_DEFAULT,
                      .slots = slots};
  return glue_add_type(module, &spec, &runner_type);
}
