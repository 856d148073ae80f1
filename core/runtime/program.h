/* A model compiled for some options: its rewritten graph, its kernels and its packed weights. It is
 * immutable but for the shared cache, and serves every session with those options. */
#ifndef FERRULE_CORE_RUNTIME_PROGRAM_H_
#define FERRULE_CORE_RUNTIME_PROGRAM_H_

#include "core/runtime/carry.h"
#include "core/runtime/input_form.h"
#include "core/runtime/placement.h"
#include "core/runtime/routine.h"

typedef struct fer_program {
  fer_object object;
  fer_model* model;
  fer_arena arena; /* holds the config, and outlives the module */
  fer_config config;
  fer_input_form form;
  fer_sites sites;
  fer_carries carries;
  fer_module* module;
  fer_routines routines;
  fer_shared_cache* cache;
  fer_meter footprint;      /* of compiling */
  struct fer_program* next; /* in the model's list */
} fer_program;

/* Finds or compiles one. `config` names its pool, and `threads` helps with constant folding. If the
 * model's problems are why it fails and `out_report` is not NULL, that receives them. */
fer_status fer_program_get(fer_model* model, const fer_config* config, fer_input_form form,
                           fer_threads* threads, fer_program** out_program,
                           fer_report** out_report);

fer_placed_node fer_program_node_at(const fer_program* program, size_t index);

#endif
