/* A model as read: immutable, and shared by its sessions. */
#ifndef FERRULE_CORE_RUNTIME_MODEL_H_
#define FERRULE_CORE_RUNTIME_MODEL_H_

#include "core/base/fork.h"
#include "core/base/meter.h"
#include "core/formats/source.h"

typedef struct fer_model {
  fer_object object;
  fer_pool* pool;
  fer_document document;
  fer_meter footprint; /* of reading */
  fer_fork_guard guard;
  fer_mutex lock;               /* guards `programs` */
  struct fer_program* programs; /* those that sessions hold, for further sessions to share */
} fer_model;

fer_status fer_model_new(fer_pool* pool, const fer_source* source, fer_model** out_model);

/* The same for a document that `write` makes, as a reader does. */
typedef fer_status (*fer_document_writer)(fer_pool* pool, const void* context,
                                          fer_document* out_document);
fer_status fer_model_new_by(fer_pool* pool, fer_document_writer write, const void* context,
                            fer_model** out_model);

/* Finds a port by name, or fails with FER_INVALID_INPUT and lists the names that there are. */
fer_status fer_model_input_index(const fer_model* model, const char* name, int* out_index);
fer_status fer_model_output_index(const fer_model* model, const char* name, int* out_index);

/* Fails with FER_INVALID_INPUT unless a value of the type `given` suits the port. */
fer_status fer_port_check(const fer_port* port, const char* what, const fer_type* given);

/* Gives an output the type that analysis found; what the file declares only fills the gaps. */
void fer_port_refine(fer_port* port, const fer_type* found);

#endif
