#include "core/runtime/routine.h"

#include "core/passes/shape_arithmetic.h"
#include "core/runtime/evaluate.h"
#include "core/runtime/kernel_choice.h"

/* What is found out about an edge on the way. All zeros is the state before. */
typedef struct edge_notes {
  bool is_output;
  bool has_slot;
  int output;
  int slot;
  const fer_stretch* made_in;
  const fer_stretch* last_in;
  const fer_stretch* wired_in; /* the stretch that `wire` belongs to */
  int wire;
} edge_notes;

typedef struct routine_builder {
  fer_module* module;
  fer_routines* routines;
  edge_notes* notes; /* by edge id */
} routine_builder;

static edge_notes* notes_of(const routine_builder* self, const fer_edge* edge) {
  return &self->notes[edge->id];
}

static fer_status create_steps(routine_builder* self, fer_routine* routine) {
  fer_arena* arena = &self->module->arena;
  fer_routines* routines = self->routines;
  for (const fer_node* node = routine->graph->first; node != NULL; node = node->next) {
    routine->step_count++;
  }
  FER_TRY(fer_arena_new(arena, routine->step_count, &routine->steps));
  fer_step* step = routine->steps;
  for (fer_node* node = routine->graph->first; node != NULL; node = node->next, step++) {
    const fer_kernel* kernel = fer_kernel_for(node);
    if (kernel == NULL) {
      return fer_node_fail(node, FER_UNSUPPORTED, "no kernel takes this node");
    }
    FER_TRY(fer_step_init(step, node, kernel, arena));
    FER_TRY(fer_arena_new(arena, node->input_count + node->output_count, &step->wires));
    FER_TRY(
        fer_arena_grow(arena, routines->step_count, sizeof(fer_step*), (void*)&routines->steps));
    step->index = routines->step_count++;
    node->step_index = step->index;
    routines->steps[step->index] = step;
  }
  return FER_OK;
}

static bool reads_only_shape(const fer_routines* routines, const fer_use* use) {
  const fer_node* reader = use->node;
  return reader != NULL && !fer_planning_reads(reader, (int)(use - reader->inputs)) &&
         (reader->at_reshape || routines->steps[reader->step_index]->shape_only);
}

static void mark_shape_only_steps(const fer_routines* routines, const fer_routine* routine) {
  for (int position = routine->step_count - 1; position >= 0; position--) {
    const fer_node* node = routine->steps[position].node;
    bool shape_only = !node->at_reshape && !fer_node_is_dynamic(node) && !node->custom;
    for (int index = 0; shape_only && index < node->output_count; index++) {
      const fer_use* use = node->outputs[index] != NULL ? node->outputs[index]->uses : NULL;
      for (; shape_only && use != NULL; use = use->next) {
        shape_only = reads_only_shape(routines, use);
      }
    }
    routine->steps[position].shape_only = shape_only;
  }
}

/* ---- Cutting ---- */

enum { NO_SITE_YET = -1 };

/* Shape arithmetic fits into a stretch of any device. */
static int site_of(const fer_node* node) {
  return node->at_reshape ? NO_SITE_YET : node->place->site;
}

static bool can_join(const routine_builder* self, const fer_stretch* stretch,
                     const fer_node* node) {
  if (stretch == NULL || stretch->dynamic || fer_node_is_dynamic(node) ||
      (stretch->site != NO_SITE_YET && site_of(node) != NO_SITE_YET &&
       stretch->site != site_of(node))) {
    return false;
  }
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    if (edge != NULL && fer_planning_reads(node, index) &&
        notes_of(self, edge)->made_in == stretch && !edge->producer->at_reshape) {
      return false;
    }
  }
  return true;
}

/* The stretches are written to `room`, which has one for each step. */
static void cut_into_stretches(const routine_builder* self, fer_routine* routine,
                               fer_stretch* room) {
  fer_stretch* stretch = NULL;
  for (int position = 0; position < routine->step_count; position++) {
    fer_step* step = &routine->steps[position];
    const fer_node* node = step->node;
    if (!can_join(self, stretch, node)) {
      stretch = &room[routine->stretch_count++];
      *stretch = (fer_stretch){.index = self->routines->stretch_count++,
                               .dynamic = fer_node_is_dynamic(node),
                               .site = NO_SITE_YET,
                               .steps = step};
    }
    stretch->step_count++;
    stretch->site = site_of(node) != NO_SITE_YET ? site_of(node) : stretch->site;
    for (int index = 0; index < node->input_count + node->output_count; index++) {
      const fer_edge* edge = fer_node_edge(node, index);
      edge_notes* notes = edge != NULL ? notes_of(self, edge) : NULL;
      if (notes != NULL && notes->last_in != stretch) {
        notes->last_in = stretch;
        notes->made_in = index >= node->input_count ? stretch : notes->made_in;
        stretch->wire_count++;
      }
    }
  }
}

/* ---- Wiring ---- */

static int slot_of(const routine_builder* self, const fer_edge* edge) {
  edge_notes* notes = notes_of(self, edge);
  if (edge->constant != NULL) {
    return FER_NO_SLOT;
  }
  if (!notes->has_slot) {
    notes->has_slot = true;
    notes->slot = self->routines->slot_count++;
  }
  return notes->slot;
}

static bool takes_halves(const fer_node* node) {
  return node != NULL && node->place->site != 0 &&
         fer_precision_allows_halves(node->place->precision);
}

static bool can_be_halved(const fer_edge* edge) {
  bool can = fer_edge_dtype(edge) == FER_FLOAT32 && takes_halves(edge->producer);
  for (const fer_use* use = edge->uses; can && use != NULL; use = use->next) {
    can = takes_halves(use->node) || (use->node != NULL && !fer_node_reads_contents(use->node));
  }
  return can;
}

static bool is_read_by_accelerators_alone(const fer_edge* edge) {
  for (const fer_use* use = edge->uses; use != NULL; use = use->next) {
    const fer_node* reader = use->node;
    if (reader == NULL || fer_planning_reads(reader, (int)(use - reader->inputs)) ||
        (reader->place->site == 0 && fer_node_reads_contents(reader))) {
      return false;
    }
  }
  return true;
}

static fer_wire make_wire(const routine_builder* self, const fer_stretch* cut,
                          const fer_edge* edge) {
  const edge_notes* notes = notes_of(self, edge);
  const bool imported = edge->constant == NULL && notes->made_in != cut;
  const bool crosses = imported || cut->dynamic || notes->is_output || notes->last_in != cut;
  const bool is_main = cut->steps->node->graph == self->module->main;
  return (fer_wire){
      .edge = edge,
      .slot = crosses ? slot_of(self, edge) : FER_NO_SLOT,
      .imported = imported,
      .halved = !crosses && can_be_halved(edge),
      .stays_on_device = crosses && notes->made_in == cut && is_read_by_accelerators_alone(edge),
      .expires = notes->last_in == cut && !notes->is_output,
      .model_output = notes->is_output && is_main ? notes->output : -1,
  };
}

/* `cut` is the stretch as the notes know it. */
static fer_status wire_stretch(const routine_builder* self, const fer_stretch* cut,
                               fer_stretch* stretch) {
  fer_arena* arena = &self->module->arena;
  *stretch = *cut;
  stretch->site = cut->site != NO_SITE_YET ? cut->site : 0;
  stretch->wire_count = 0;
  FER_TRY(fer_arena_new(arena, cut->wire_count, &stretch->wires));
  for (int position = 0; position < stretch->step_count; position++) {
    const fer_step* step = &stretch->steps[position];
    for (int index = 0; index < step->node->input_count + step->node->output_count; index++) {
      const fer_edge* edge = fer_node_edge(step->node, index);
      step->wires[index] = -1;
      if (edge == NULL) {
        continue;
      }
      edge_notes* notes = notes_of(self, edge);
      if (notes->wired_in != stretch) {
        notes->wired_in = stretch;
        notes->wire = stretch->wire_count++;
        stretch->wires[notes->wire] = make_wire(self, cut, edge);
      }
      fer_wire* wire = &stretch->wires[notes->wire];
      wire->last_step = position;
      wire->is_read = wire->is_read || fer_node_reads_contents(step->node);
      wire->keyed = wire->keyed || (wire->imported && fer_planning_reads(step->node, index));
      step->wires[index] = notes->wire;
    }
  }
  for (const fer_wire* wire = stretch->wires; wire < stretch->wires + stretch->wire_count; wire++) {
    if (wire->slot != FER_NO_SLOT) {
      FER_TRY(fer_arena_grow(arena, (size_t)stretch->crossing_count, sizeof(fer_wire*),
                             (void*)&stretch->crossing));
      stretch->crossing[stretch->crossing_count++] = wire;
    }
  }
  return FER_OK;
}

static fer_status wire_routine(const routine_builder* self, fer_routine* routine,
                               fer_arena* temporary) {
  const fer_graph* graph = routine->graph;
  fer_arena* arena = &self->module->arena;
  routine->first_slot = self->routines->slot_count;
  for (int index = 0; index < graph->input_count; index++) {
    slot_of(self, graph->inputs[index]);
  }
  FER_TRY(fer_arena_new(arena, graph->output_count, &routine->output_slots));
  for (int index = 0; index < graph->output_count; index++) {
    notes_of(self, graph->outputs[index].edge)->is_output = true;
    notes_of(self, graph->outputs[index].edge)->output = index;
    routine->output_slots[index] = slot_of(self, graph->outputs[index].edge);
  }
  fer_stretch* cuts = NULL;
  FER_TRY(fer_arena_new(temporary, routine->step_count, &cuts));
  cut_into_stretches(self, routine, cuts);
  FER_TRY(fer_arena_new(arena, routine->stretch_count, &routine->stretches));
  for (int index = 0; index < routine->stretch_count; index++) {
    FER_TRY(wire_stretch(self, &cuts[index], &routine->stretches[index]));
  }
  routine->slot_count = self->routines->slot_count - routine->first_slot;
  return FER_OK;
}

static fer_status build_routine(routine_builder* self, const fer_graph* graph,
                                fer_arena* temporary) {
  fer_arena* arena = &self->module->arena;
  fer_routine* routine = NULL;
  FER_TRY(fer_arena_new(arena, 1, &routine));
  routine->graph = graph;
  FER_TRY(fer_table_put(&self->routines->by_graph, arena, (const void*)&routine->graph,
                        sizeof(fer_graph*), routine));
  FER_TRY(create_steps(self, routine));
  mark_shape_only_steps(self->routines, routine);
  FER_TRY(wire_routine(self, routine, temporary));
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(build_routine(self, attribute->graph, temporary));
    }
  }
  return FER_OK;
}

/* Comes before any kernel is created, since kernels may keep the addresses of constants. */
static fer_status align_graph(const fer_graph* graph) {
  for (int index = 0; index < graph->output_count; index++) {
    if (graph->outputs[index].edge == NULL) {
      return fer_fail(FER_INVALID_MODEL, "output %d of a graph has no value", index);
    }
    FER_TRY(fer_align_constant(graph->module->pool, graph->outputs[index].edge));
  }
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    const fer_kernel* kernel = fer_kernel_for(node);
    if (kernel != NULL && fer_node_reads_contents(node)) {
      FER_TRY(fer_align_constants(node, kernel));
    }
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(align_graph(attribute->graph));
    }
  }
  return FER_OK;
}

fer_status fer_routines_build(fer_module* module, fer_routines* out_routines) {
  *out_routines = (fer_routines){0};
  FER_TRY(align_graph(module->main));
  fer_arena temporary = fer_arena_make(module->pool, FER_FOR_GRAPH);
  routine_builder self = {module, out_routines, NULL};
  fer_status status = fer_arena_new(&temporary, module->edge_count, &self.notes);
  if (status == FER_OK) {
    status = build_routine(&self, module->main, &temporary);
  }
  fer_arena_clear(&temporary);
  out_routines->main = fer_routine_of(out_routines, module->main);
  return status;
}

const fer_routine* fer_routine_of(const fer_routines* routines, const fer_graph* graph) {
  return fer_table_find(&routines->by_graph, (const void*)&graph, sizeof(fer_graph*));
}
