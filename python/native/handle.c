/* The Python classes of handles and records. */
#include "python/native/glue.h"

typedef struct handle_object {
  PyObject base;
  const glue_class* handle_class;
  void* handle;
} handle_object;

void* glue_new_instance(PyTypeObject* type) { return PyType_GenericAlloc(type, 0); }

void glue_free_instance(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  freefunc free_instance = (freefunc)PyType_GetSlot(type, Py_tp_free);
  free_instance(self);
  Py_DECREF(type);
}

bool glue_add_type(PyObject* module, PyType_Spec* spec, PyTypeObject** out_type) {
  *out_type = (PyTypeObject*)PyType_FromSpec(spec);
  return *out_type != NULL && PyModule_AddType(module, *out_type) == 0;
}

static void handle_dealloc(PyObject* self) {
  handle_object* object = (handle_object*)self;
  /* The last release may wait for a worker thread, which may in turn need the GIL. */
  PyThreadState* thread = glue_leave_python(true);
  object->handle_class->release(object->handle);
  glue_return_to_python(thread);
  glue_free_instance(self);
}

bool glue_add_class(PyObject* module, glue_class* handle_class) {
  PyType_Slot slots[] = {{Py_tp_dealloc, (void*)handle_dealloc}, {0, NULL}};
  PyType_Spec spec = {.name = handle_class->name,
                      .basicsize = sizeof(handle_object),
                      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      .slots = slots};
  return glue_add_type(module, &spec, &handle_class->type);
}

bool glue_add_record(PyObject* module, PyStructSequence_Desc* layout, PyTypeObject** out_type) {
  *out_type = PyStructSequence_NewType(layout);
  return *out_type != NULL && PyModule_AddType(module, *out_type) == 0;
}

void* glue_take_handle(const glue_class* handle_class, PyObject* object) {
  if (Py_TYPE(object) != handle_class->type) {
    PyErr_Format(PyExc_TypeError, "expected %s, got %R", handle_class->name, Py_TYPE(object));
    return NULL;
  }
  return ((handle_object*)object)->handle;
}

PyObject* glue_give_handle(const glue_class* handle_class, void* handle) {
  if (handle == NULL) {
    return Py_NewRef(Py_None);
  }
  handle_object* object = glue_new_instance(handle_class->type);
  if (object == NULL) {
    PyThreadState* thread = glue_leave_python(true);
    handle_class->release(handle);
    glue_return_to_python(thread);
    return NULL;
  }
  object->handle_class = handle_class;
  object->handle = handle;
  return (PyObject*)object;
}
