/* The module ferrule._native. */
#include "python/native/by_hand.h"

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "ferrule._native",
    .m_doc = "The C API of Ferrule, function for function. Private to the package.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__native(void) {
  PyObject* module = PyModule_Create(&definition);
  if (module != NULL && glue_add_generated(module) && glue_add_arrays(module) &&
      glue_add_tensor_buffer(module) && glue_add_dlpack(module) && glue_add_callbacks(module) &&
      glue_add_operators(module) && glue_add_interrupts(module) && glue_add_runner(module)) {
    return module;
  }
  Py_XDECREF(module);
  return NULL;
}
