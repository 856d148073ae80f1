#include "core/passes/passes.h"

static fer_status apply(const fer_compiler* compiler, fer_graph* graph, fer_pass pass) {
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(apply(compiler, attribute->graph, pass));
    }
  }
  FER_TRY(pass(compiler, graph));
  FER_TRY(fer_analyse(compiler, graph));
  return fer_report_status(compiler->report);
}

fer_status fer_rewrite(const fer_compiler* compiler, fer_module* module, const fer_pass* passes) {
  for (; *passes != NULL; passes++) {
    FER_TRY(apply(compiler, module->main, *passes));
    fer_prune(module);
  }
  return FER_OK;
}
