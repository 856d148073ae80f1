/* Everything that stops a model from running, grouped by cause. */
#ifndef FERRULE_CORE_PASSES_REPORT_H_
#define FERRULE_CORE_PASSES_REPORT_H_

#include "core/graph/graph.h"

typedef enum fer_cause {
  FER_CAUSE_UNKNOWN_OPERATOR,
  FER_CAUSE_UNSUPPORTED, /* a known operator, with a type or setting that no kernel takes */
  FER_CAUSE_INVALID,     /* a node that breaks its operator's rules */
} fer_cause;

/* The nodes of one operator that fail for one cause. No string is NULL. */
typedef struct fer_problem {
  fer_cause cause;
  const char* op; /* without its domain */
  const char* domain;
  int opset;
  size_t count;
  const char* node;       /* the first such node */
  int line;               /* its line in a text file, or 0 */
  const char* suggestion; /* a known operator with a near spelling, or "" */
  const char* message;    /* about the first such node */
} fer_problem;

typedef struct fer_report {
  fer_object object;
  fer_arena arena;
  fer_table groups;
  fer_problem** problems;
  size_t count;
  const char* way_out; /* for what is unsupported; NULL to advise a custom operator */
} fer_report;

FER_MUST_CHECK fer_status fer_report_new(fer_pool* pool, fer_report** out_report);

/* Counts `node` under `cause`, with the thread's current error as the message. */
FER_MUST_CHECK fer_status fer_report_add(fer_report* report, fer_cause cause, const fer_node* node);

/* FER_OK if there are no problems. Otherwise fails with a summary of at most 15 lines: as
 * FER_INVALID_MODEL if all problems are FER_CAUSE_INVALID, else as FER_UNSUPPORTED. */
fer_status fer_report_status(const fer_report* report);

#endif
