/* The functions that take C callbacks, and the trampolines from those into Python. */
#include "python/native/by_hand.h"

/* A visit to Python from any thread. An exception that was pending there is set aside. */
typedef struct visit {
  PyGILState_STATE state;
  PyObject* type;
  PyObject* value;
  PyObject* traceback;
} visit;

static visit begin_visit(void) {
  visit entered = {.state = PyGILState_Ensure()};
  PyErr_Fetch(&entered.type, &entered.value, &entered.traceback);
  return entered;
}

/* Releases what `callable` returned. An exception has no caller to go to, and so is printed. */
static void end_visit(visit entered, PyObject* callable, PyObject* result) {
  if (PyErr_Occurred()) {
    PyErr_WriteUnraisable(callable);
  }
  Py_XDECREF(result);
  PyErr_Restore(entered.type, entered.value, entered.traceback);
  PyGILState_Release(entered.state);
}

/* The context of both memory callbacks is the tuple (allocate, free). */
static void* allocate_in_python(void* context, uint64_t size, uint64_t alignment) {
  if (!Py_IsInitialized()) {
    return NULL;
  }
  const visit entered = begin_visit();
  PyObject* allocate = PyTuple_GetItem(context, 0);
  PyObject* address = PyObject_CallFunction(allocate, "KK", size, alignment);
  void* memory = address != NULL && address != Py_None ? PyLong_AsVoidPtr(address) : NULL;
  if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_MemoryError)) {
    PyErr_Clear();
  }
  end_visit(entered, allocate, address);
  return memory;
}

static void free_in_python(void* context, void* memory, uint64_t size) {
  if (Py_IsInitialized()) {
    const visit entered = begin_visit();
    PyObject* deallocate = PyTuple_GetItem(context, 1);
    PyObject* result = PyObject_CallFunction(deallocate, "NK", PyLong_FromVoidPtr(memory), size);
    end_visit(entered, deallocate, result);
  }
}

static PyObject* allocator_create_custom(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* allocate = NULL;
  PyObject* deallocate = NULL;
  unsigned long long limit = 0;
  if (!PyArg_ParseTuple(arguments, "OOK", &allocate, &deallocate, &limit)) {
    return NULL;
  }
  glue_expect_callbacks_under_locks();
  fer_allocator* allocator = NULL;
  PyThreadState* thread = glue_leave_python(false);
  const fer_status status = fer_allocator_create_custom(
      allocate_in_python, free_in_python, glue_release_object, arguments, limit, &allocator);
  glue_return_to_python(thread);
  if (!glue_check(status)) {
    return NULL;
  }
  Py_INCREF(arguments);
  return glue_give_handle(&glue_allocator_class, allocator);
}

static bool copy_exactly(PyObject* data, const char* location, void* buffer, uint64_t size) {
  Py_buffer view;
  if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE) != 0) {
    return false;
  }
  const bool fits = (uint64_t)view.len == size;
  if (fits) {
    memcpy(buffer, view.buf, (size_t)size);
  } else {
    PyErr_Format(PyExc_ValueError, "the reader gave %zd bytes of \"%s\", not the %llu asked for",
                 view.len, location, (unsigned long long)size);
  }
  PyBuffer_Release(&view);
  return fits;
}

/* It runs on the loading thread, so an exception stays pending there and comes out of the load. */
static fer_status read_in_python(void* context, const char* location, uint64_t offset, void* buffer,
                                 uint64_t size) {
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject* data = NULL;
  if (!PyErr_Occurred()) {
    data = PyObject_CallFunction(context, "NKK", glue_give_string(location), offset, size);
  }
  const bool is_read = data != NULL && copy_exactly(data, location, buffer, size);
  Py_XDECREF(data);
  PyGILState_Release(state);
  return is_read ? FER_OK : FER_FILE_FAILED;
}

static PyObject* options_set_data_reader(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* handle = NULL;
  PyObject* reader = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &handle, &reader)) {
    return NULL;
  }
  fer_options* options = glue_take_handle(&glue_options_class, handle);
  if (options == NULL || !glue_check(fer_options_set_data_reader(options, read_in_python,
                                                                 glue_release_object, reader))) {
    return NULL;
  }
  Py_INCREF(reader);
  return Py_NewRef(Py_None);
}

static PyObject* model_wrap_bytes(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* data = NULL;
  PyObject* handle = NULL;
  if (!PyArg_ParseTuple(arguments, "SO", &data, &handle)) {
    return NULL;
  }
  fer_options* options = glue_take_handle(&glue_options_class, handle);
  if (options == NULL) {
    return NULL;
  }
  const char* bytes = PyBytes_AsString(data);
  const uint64_t size = (uint64_t)PyBytes_Size(data);
  fer_model* model = NULL;
  Py_INCREF(data);
  PyThreadState* thread = glue_leave_python(true);
  const fer_status status =
      fer_model_wrap_bytes(bytes, size, glue_release_object, data, options, &model);
  glue_return_to_python(thread);
  if (!glue_check(status)) {
    Py_DECREF(data);
    return NULL;
  }
  return glue_give_handle(&glue_model_class, model);
}

/* Calls the callable `context`, and releases it. */
static void finish_in_python(void* context) {
  if (Py_IsInitialized()) {
    const visit entered = begin_visit();
    end_visit(entered, context, PyObject_CallNoArgs(context));
    glue_release_object(context);
  }
}

static PyObject* run_submit_with_callback(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* handle = NULL;
  PyObject* done = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &handle, &done)) {
    return NULL;
  }
  fer_run* run = glue_take_handle(&glue_run_class, handle);
  if (run == NULL) {
    return NULL;
  }
  Py_INCREF(done);
  PyThreadState* thread = glue_leave_python(true);
  const fer_status status = fer_run_submit_with_callback(run, finish_in_python, done);
  glue_return_to_python(thread);
  if (!glue_check(status)) {
    Py_DECREF(done);
    return NULL;
  }
  return Py_NewRef(Py_None);
}

/* It runs on the writing thread, so an exception stays pending there and comes out of the write. */
static int32_t report_in_python(void* context, const char* stage, uint64_t done, uint64_t total) {
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject* result =
      PyErr_Occurred() ? NULL : PyObject_CallFunction(context, "sKK", stage, done, total);
  const bool stops = result == NULL;
  Py_XDECREF(result);
  PyGILState_Release(state);
  return stops;
}

/* The caller keeps `progress` alive for as long as the optimiser writes. */
static PyObject* optimizer_set_progress(PyObject* module, PyObject* arguments) {
  (void)module;
  PyObject* handle = NULL;
  PyObject* progress = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &handle, &progress)) {
    return NULL;
  }
  fer_optimizer* optimizer = glue_take_handle(&glue_optimizer_class, handle);
  if (optimizer == NULL ||
      !glue_check(fer_optimizer_set_progress(optimizer, report_in_python, progress))) {
    return NULL;
  }
  return Py_NewRef(Py_None);
}

#ifdef FERRULE_VULKAN_H_
/* The context of both queue callbacks is the tuple (lock, unlock). */
static void call_item_in_python(void* context, Py_ssize_t index) {
  if (Py_IsInitialized()) {
    const visit entered = begin_visit();
    PyObject* callable = PyTuple_GetItem(context, index);
    end_visit(entered, callable, PyObject_CallNoArgs(callable));
  }
}

static void lock_in_python(void* context) { call_item_in_python(context, 0); }
static void unlock_in_python(void* context) { call_item_in_python(context, 1); }

static int take_address(PyObject* object, void* out_address) {
  return glue_take_pointer(object, out_address);
}

static PyObject* vulkan_adopt_device(PyObject* module, PyObject* arguments) {
  (void)module;
  void* entry = NULL;
  void* instance = NULL;
  void* physical = NULL;
  void* logical = NULL;
  void* queue = NULL;
  int family = 0;
  const char* enabled = NULL;
  PyObject* guard = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&iO&sO", take_address, &entry, take_address, &instance,
                        take_address, &physical, take_address, &logical, &family, take_address,
                        &queue, &enabled, &guard)) {
    return NULL;
  }
  const bool locks = guard != Py_None;
  if (locks) {
    glue_expect_callbacks_under_locks();
  }
  fer_device* device = NULL;
  if (!glue_check(fer_vulkan_adopt_device(
          (PFN_vkGetInstanceProcAddr)entry, instance, physical, logical, family, queue, NULL,
          enabled, locks ? lock_in_python : NULL, locks ? unlock_in_python : NULL,
          glue_release_object, guard, &device))) {
    return NULL;
  }
  Py_INCREF(guard);
  return glue_give_handle(&glue_device_class, device);
}
#endif

bool glue_add_callbacks(PyObject* module) {
  static PyMethodDef functions[] = {
      {"allocator_create_custom", allocator_create_custom, METH_VARARGS, NULL},
      {"options_set_data_reader", options_set_data_reader, METH_VARARGS, NULL},
      {"model_wrap_bytes", model_wrap_bytes, METH_VARARGS, NULL},
      {"optimizer_set_progress", optimizer_set_progress, METH_VARARGS, NULL},
      {"run_submit_with_callback", run_submit_with_callback, METH_VARARGS, NULL},
#ifdef FERRULE_VULKAN_H_
      {"vulkan_adopt_device", vulkan_adopt_device, METH_VARARGS, NULL},
#endif
      {NULL, NULL, 0, NULL},
  };
  return PyModule_AddFunctions(module, functions) == 0;
}
