/* The hand-written parts of the extension: buffer exchange, callbacks and the quick way to run. */
#ifndef FERRULE_PYTHON_NATIVE_BY_HAND_H_
#define FERRULE_PYTHON_NATIVE_BY_HAND_H_

#include "generated_glue.h"

/* Each adds its types and functions to the module. */
bool glue_add_arrays(PyObject* module);
bool glue_add_tensor_buffer(PyObject* module);
bool glue_add_dlpack(PyObject* module);
bool glue_add_callbacks(PyObject* module);
bool glue_add_operators(PyObject* module);
bool glue_add_interrupts(PyObject* module);
bool glue_add_runner(PyObject* module);

/* Memory of another library, as the buffer protocol and DLPack describe it. */
typedef struct foreign_memory {
  fer_dtype dtype;
  int rank;
  const int64_t* shape;
  const int64_t* strides; /* in elements, or NULL for row-major order */
  char* first;
  bool read_only;
  fer_release_callback release;
  void* owner;
} foreign_memory;

bool glue_is_row_major(const foreign_memory* memory);

fer_status glue_wrap_memory(const foreign_memory* memory, fer_tensor** out_tensor);

/* Fills in the strides of a tensor, in elements, whether or not it is row-major. */
void glue_get_strides(const fer_tensor_info* info, int64_t* out_strides);

/* Returns a tensor over `object` if that is a NumPy array which needs no conversion. Otherwise
 * returns NULL, and sets no exception. */
fer_tensor* glue_try_wrap_array(PyObject* object);

/* Gives a NumPy array over a row-major tensor whose type NumPy has, and NULL for any other. */
bool glue_try_make_array(fer_tensor* tensor, PyObject** out_array);

/* Returns an object that retains `tensor` and exports its memory by the buffer protocol. */
PyObject* glue_new_tensor_buffer(fer_tensor* tensor);

/* Runs without the GIL. A signal handler that raises, as that of Ctrl-C does, stops the run. */
bool glue_execute(fer_run* run);

static inline bool glue_is_on_host(const fer_tensor_info* info) {
  return strcmp(info->device, "cpu") == 0;
}

#endif
