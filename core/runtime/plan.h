/* A static stretch for one set of input shapes: a flat list of calls, and where their data lies. */
#ifndef FERRULE_CORE_RUNTIME_PLAN_H_
#define FERRULE_CORE_RUNTIME_PLAN_H_

#include "core/runtime/memory_planner.h"
#include "core/runtime/slack.h"

typedef enum fer_home {
  FER_HOME_ARENA,
  FER_HOME_SLOT,  /* the tensor in a slot: an import or an export */
  FER_HOME_FIXED, /* a constant, or a result of planning */
} fer_home;

/* Where an operand lies. A fixed one is at its `data`, on the host. */
typedef struct fer_address {
  fer_home home;
  int slot;
  size_t offset;
} fer_address;

typedef struct fer_planned_call {
  fer_call call;
  const fer_step* step;
  fer_address* addresses; /* on an accelerator: of its inputs, then its outputs */
} fer_planned_call;

/* On the host, an operand's `data` is `offset` bytes into the tensor in `slot`, or into the arena.
 */
typedef struct fer_patch {
  void** data;
  int slot;
  size_t offset;
} fer_patch;

typedef struct fer_patches {
  fer_patch* items;
  size_t count;
} fer_patches;

/* What the plan takes for granted about the tensor in a slot. */
typedef struct fer_import {
  int slot;
  fer_shape shape;      /* of unknown rank if the slot is empty */
  const void* contents; /* NULL if they do not matter */
} fer_import;

/* A tensor to create in its slot before the calls run. */
typedef struct fer_export {
  const fer_wire* wire;
  fer_fact fact; /* with `data` if planning has already computed it */
} fer_export;

typedef struct fer_plan {
  fer_arena arena; /* holds all of the plan, this struct too */
  fer_planned_call* calls;
  size_t call_count;
  fer_import* imports;
  size_t import_count;
  fer_export* exports;
  size_t export_count;
  fer_patches arena_patches;
  fer_patches slot_patches;
  fer_arena_layout layout;
  size_t scratch_size;
  void* device_work; /* an accelerator's own */
  fer_slack* slack;  /* NULL unless it was made for a state whose caches grow */

  /* For the workspace that owns it. */
  bool* wanted;
  const void* patched_arena;
  struct fer_plan* next;
} fer_plan;

typedef struct fer_plan_request {
  const fer_stretch* stretch;
  /* A fact for each of the stretch's crossing wires that is imported, with `data` if the wire is
   * keyed. One that no needed step reads may have no dtype. */
  const fer_fact* imports;
  const bool* needed;        /* by step index: which steps to include */
  fer_call_context* context; /* the calls keep its address */
  fer_growth growth;
  const fer_plan* earlier; /* one with slack, for another length of the caches; or NULL */
} fer_plan_request;

fer_status fer_plan_new(const fer_plan_request* request, fer_plan** out_plan);

/* Tries to make a plan on the host, with slack, serve the request. If it does not fit, or the call
 * fails, the plan is then of no use but as an `earlier` one. */
fer_status fer_plan_refit(fer_plan* plan, const fer_plan_request* request, bool* out_fits);

void fer_plan_free(fer_plan* plan);

/* Frees the plans that `next` links, and empties the list. */
void fer_plan_free_list(fer_plan** list);

#endif
