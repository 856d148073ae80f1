/* Analysis and rewrites. They run once for a session, on symbolic shapes. */
#ifndef FERRULE_CORE_PASSES_PASSES_H_
#define FERRULE_CORE_PASSES_PASSES_H_

#include "core/ops/op.h"
#include "core/passes/report.h"

/* What the passes need from the layers above them. */
typedef struct fer_compiler {
  void* context;
  bool optimize;
  fer_report* report;

  /* A custom operator by its type, or NULL. Custom operators come before built-in ones. */
  const fer_op* (*find_custom_op)(void* context, const char* type);

  /* Whether a kernel of the host accepts the node. Any node can fall back to it. */
  bool (*has_kernel)(void* context, fer_node* node);

  /* Computes a node whose inputs are all constants, and whose outputs' shapes are known. */
  fer_status (*evaluate)(void* context, const fer_node* node, fer_tensor** out_tensors);

  /* Optional: whether the node computes on float32, even where a kernel takes halves. */
  bool (*upcasts)(const fer_node* node);

  int file_opset; /* for a graph that will be written, and not run; else 0. See targets.h. */
} fer_compiler;

/* Brings every new or edited node of `graph` and its subgraphs to a checked, placed state with
 * known types, folding constants if the compiler optimises. Problems of the model go to the report;
 * only other failures are returned. */
fer_status fer_analyse(const fer_compiler* compiler, fer_graph* graph);

/* Removes the nodes that no output depends on, and frees the constants that nothing reads. */
void fer_prune(fer_module* module);

/* A rewrite of one analysed graph. It adds nodes with builder.h, and may leave dead ones behind.
 * fer_rewrite() applies it to each subgraph too, then analyses and prunes. */
typedef fer_status (*fer_pass)(const fer_compiler* compiler, fer_graph* graph);

/* Applies the passes of the NULL-terminated list in turn. */
fer_status fer_rewrite(const fer_compiler* compiler, fer_module* module, const fer_pass* passes);

/* The rewrites that help on every device. A backend's own follow them. */
extern const fer_pass fer_common_passes[];

#endif
