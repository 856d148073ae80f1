/* Most passes find nothing in most graphs. Only one that edits is followed by further walks over
 * the nodes, each of which misses the cache all the way in a large graph. */
#include "core/passes/passes.h"

static fer_status apply(const fer_compiler* compiler, fer_graph* graph, fer_pass pass) {
  const fer_module* module = graph->module;
  const size_t edits_before = module->edit_count;
  const bool has_subgraphs = module->graph_count > 1;
  for (const fer_node* node = graph->first; has_subgraphs && node != NULL; node = node->next) {
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(apply(compiler, attribute->graph, pass));
    }
  }
  FER_TRY(pass(compiler, graph));
  if (module->edit_count != edits_before) {
    FER_TRY(fer_analyse(compiler, graph));
  }
  return fer_report_status(compiler->report);
}

fer_status fer_rewrite(const fer_compiler* compiler, fer_module* module, const fer_pass* passes) {
  for (; *passes != NULL; passes++) {
    const size_t edits_before = module->edit_count;
    FER_TRY(apply(compiler, module->main, *passes));
    if (module->edit_count != edits_before || passes[1] == NULL) {
      fer_prune(module);
    }
  }
  return FER_OK;
}
