#include "core/passes/report.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/graph/line.h"
#include "core/passes/spelling.h"

enum {
  MAX_LISTED = 11,       /* leaves four of the 15 lines for the heading and the advice */
  LISTED_BYTES = 3400,   /* of the message, shared by the problems that are listed */
  MAX_SUGGESTIONS = 256, /* each one searches all operators */
};

static void destroy_report(void* self) {
  fer_report* report = self;
  fer_arena_clear(&report->arena);
  fer_free(report);
}

fer_status fer_report_new(fer_pool* pool, fer_report** out_report) {
  fer_report* report = NULL;
  FER_TRY(fer_allocate(pool, sizeof(*report), FER_FOR_GRAPH, (void*)&report));
  fer_object_init(&report->object, destroy_report);
  report->arena = fer_arena_make(pool, FER_FOR_GRAPH);
  *out_report = report;
  return FER_OK;
}

static fer_status keep(fer_report* report, const char* text, const char** out_copy) {
  return fer_arena_copy_text(&report->arena, text, strlen(text), out_copy);
}

static fer_status new_problem(fer_report* report, fer_cause cause, const fer_node* node,
                              fer_problem** out_problem) {
  fer_problem* problem = NULL;
  FER_TRY(fer_arena_new(&report->arena, 1, &problem));
  FER_TRY(keep(report, fer_error_current()->message, &problem->message));
  const size_t domain_size = strlen(node->domain);
  FER_TRY(keep(report, fer_node_plain_type(node) + domain_size + (domain_size > 0), &problem->op));
  FER_TRY(keep(report, node->domain, &problem->domain));
  FER_TRY(keep(report, node->name, &problem->node));
  problem->cause = cause;
  problem->opset = node->opset;
  problem->line = fer_node_line(node);
  const bool suggest = cause == FER_CAUSE_UNKNOWN_OPERATOR && report->count < MAX_SUGGESTIONS;
  problem->suggestion = suggest ? fer_nearest_op_type(problem->op, node->domain) : "";
  *out_problem = problem;
  return FER_OK;
}

fer_status fer_report_add(fer_report* report, fer_cause cause, const fer_node* node) {
  char key[2048] = "";
  fer_text_append(key, sizeof(key), "%d %s", (int)cause, node->type);
  fer_problem* problem = fer_table_find(&report->groups, key, strlen(key));
  if (problem == NULL) {
    FER_TRY(new_problem(report, cause, node, &problem));
    const char* kept_key = NULL;
    FER_TRY(keep(report, key, &kept_key));
    FER_TRY(fer_arena_grow(&report->arena, report->count, sizeof(fer_problem*),
                           (void*)&report->problems));
    FER_TRY(fer_table_put(&report->groups, &report->arena, kept_key, strlen(key), problem));
    report->problems[report->count++] = problem;
  }
  problem->count++;
  return FER_OK;
}

static const char* plural(size_t count) { return count == 1 ? "" : "s"; }

static void describe(const fer_problem* problem, char* line, size_t capacity) {
  if (problem->cause != FER_CAUSE_UNKNOWN_OPERATOR) {
    fer_text_append(line, capacity, "%s", problem->message);
    if (problem->count > 1) {
      fer_text_append(line, capacity, " (and %zu more %s node%s)", problem->count - 1, problem->op,
                      plural(problem->count - 1));
    }
    return;
  }
  fer_text_append(
      line, capacity, "unknown operator %.80s (domain %.80s, opset %d): %zu node%s, %s\"%.160s\"",
      problem->op, problem->domain[0] != '\0' ? problem->domain : "ai.onnx", problem->opset,
      problem->count, plural(problem->count), problem->count > 1 ? "such as " : "", problem->node);
  if (problem->line != 0) {
    fer_text_append(line, capacity, " on line %d", problem->line);
  }
  if (problem->suggestion[0] != '\0') {
    const bool moved = strchr(problem->suggestion, '.') == NULL && problem->domain[0] != '\0';
    fer_text_append(line, capacity, "; did you mean %s%s?", problem->suggestion,
                    moved ? " of the default domain" : "");
  }
}

/* Names come from the file, and must not add lines or steer a terminal. */
static void append_problem(char* message, const fer_problem* problem, size_t capacity) {
  char* line = message + strlen(message);
  describe(problem, line, capacity);
  for (; *line != '\0'; line++) {
    if ((unsigned char)*line < ' ') {
      *line = ' ';
    }
  }
}

static void append_list(char* message, const fer_report* report) {
  size_t nodes = 0;
  for (size_t i = 0; i < report->count; i++) {
    nodes += report->problems[i]->count;
  }
  fer_text_append(message, FER_MESSAGE_CAPACITY,
                  "the model cannot run: %zu problem%s in %zu node%s", report->count,
                  plural(report->count), nodes, plural(nodes));
  const size_t listed = (size_t)fer_min((int64_t)report->count, MAX_LISTED);
  for (size_t i = 0; i < listed; i++) {
    fer_text_append(message, FER_MESSAGE_CAPACITY, "\n  ");
    append_problem(message, report->problems[i], LISTED_BYTES / listed);
  }
  if (listed < report->count) {
    fer_text_append(message, FER_MESSAGE_CAPACITY,
                    "\n  and %zu more; `ferrule inspect` lists them all", report->count - listed);
  }
}

fer_status fer_report_status(const fer_report* report) {
  if (report->count == 0) {
    return FER_OK;
  }
  bool all_invalid = true;
  for (size_t i = 0; i < report->count; i++) {
    all_invalid = all_invalid && report->problems[i]->cause == FER_CAUSE_INVALID;
  }
  char message[FER_MESSAGE_CAPACITY] = "";
  if (all_invalid && report->count == 1) {
    append_problem(message, report->problems[0], LISTED_BYTES);
  } else {
    append_list(message, report);
  }
  if (all_invalid) {
    return fer_fail(FER_INVALID_MODEL, "%s", message);
  }
  if (report->way_out != NULL) {
    return fer_fail(FER_UNSUPPORTED, "%s\n%s", message, report->way_out);
  }
  return fer_fail(FER_UNSUPPORTED,
                  "%s\nTo supply an operator, register an ONNX function, a callback or a plug-in "
                  "library for it:\nferrule.OpRegistry in Python, fer_registry in C, --plugin on "
                  "the command (see docs/custom-operators.md).",
                  message);
}
