/* A graph cut into stretches. A static stretch is planned as a whole from the shapes that enter it,
 * and keeps its inner values in the arena. A dynamic one is a single FER_OP_DYNAMIC node. Values
 * that enter or leave a stretch are counted objects, held in a workspace's numbered slots. */
#ifndef FERRULE_CORE_RUNTIME_ROUTINE_H_
#define FERRULE_CORE_RUNTIME_ROUTINE_H_

#include "core/runtime/call.h"

enum { FER_NO_SLOT = -1 };

/* An edge as one stretch sees it. */
typedef struct fer_wire {
  const fer_edge* edge;
  int slot;         /* FER_NO_SLOT for a constant, or a value that stays within the stretch */
  int last_step;    /* the last in the stretch that reads or writes it */
  int model_output; /* which output of the model it is, or -1 */
  bool imported;    /* in its slot before the stretch; otherwise a wire with a slot is exported */
  bool is_read;     /* some step needs more than its shape */
  bool keyed;       /* imported, and planning needs its contents */
  bool halved;      /* float32 that a GPU may store as float16 */
  bool stays_on_device; /* exported, and read by accelerators alone */
  bool expires;         /* nothing after this stretch reads its slot */
} fer_wire;

typedef struct fer_stretch {
  size_t index; /* among all stretches of the program */
  bool dynamic;
  int site;
  fer_step* steps;
  int step_count;
  fer_wire* wires;
  int wire_count;
  const fer_wire** crossing; /* the wires that have a slot */
  int crossing_count;
} fer_stretch;

typedef struct fer_routine {
  const fer_graph* graph;
  fer_step* steps;
  int step_count;
  fer_stretch* stretches;
  int stretch_count;
  int first_slot; /* its slots are consecutive, and the graph's inputs come first */
  int slot_count;
  int* output_slots; /* FER_NO_SLOT for a constant */
} fer_routine;

/* The routines of a module. */
typedef struct fer_routines {
  const fer_routine* main;
  fer_table by_graph;
  fer_step** steps; /* by their index */
  size_t step_count;
  size_t stretch_count;
  int slot_count;
} fer_routines;

/* Creates the kernels of an analysed module, in its arena. */
fer_status fer_routines_build(fer_module* module, fer_routines* out_routines);

const fer_routine* fer_routine_of(const fer_routines* routines, const fer_graph* graph);

#endif
