#include "core/runtime/kernel_choice.h"

static const fer_kernel* kernel_in(const fer_place* place, const fer_node* node) {
  if (node->custom) {
    return place->site == 0 ? node->op->kernel : NULL;
  }
  return place->device->backend->find_kernel(place, node);
}

const fer_kernel* fer_kernel_for(const fer_node* node) { return kernel_in(node->place, node); }

const fer_kernel* fer_host_kernel_for(const fer_node* node) {
  return kernel_in(node->place->on_host, node);
}

fer_status fer_expand_unclaimed(const fer_compiler* compiler, fer_graph* graph) {
  bool expanded = true;
  while (expanded && compiler->report->count == 0) {
    expanded = false;
    for (fer_node* node = graph->first; node != NULL; node = node->next) {
      if (node->op->expand != NULL && fer_kernel_for(node) == NULL) {
        /* What cannot be expanded either is left to fall back. */
        const fer_status status = node->op->expand(node);
        FER_TRY(status == FER_UNSUPPORTED ? FER_OK : status);
        expanded = expanded || node->graph == NULL;
      }
    }
    FER_TRY(fer_analyse(compiler, graph));
  }
  return FER_OK;
}

fer_status fer_settle_places(const fer_graph* graph, bool may_fall_back, fer_report* report) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    const fer_attribute* attribute = fer_node_next_subgraph(node, NULL);
    const bool belongs_on_host = node->at_reshape || attribute != NULL;
    if (belongs_on_host || (may_fall_back && fer_kernel_for(node) == NULL)) {
      node->place = node->place->on_host;
    } else if (fer_kernel_for(node) == NULL) {
      const fer_edge* input = fer_node_input(node, 0);
      fer_node_set_error(node, FER_UNSUPPORTED,
                         "%s cannot run it on %s, and fallback to the CPU is off",
                         node->place->device->name,
                         input != NULL ? fer_type_text(&input->fact.type).chars : "no input");
      report->way_out =
          "Allow fallback, or give these nodes to the CPU with rules of the device map, such as "
          "\"op:TopK\".";
      FER_TRY(fer_report_add(report, FER_CAUSE_UNSUPPORTED, node));
    }
    for (; attribute != NULL; attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(fer_settle_places(attribute->graph, may_fall_back, report));
    }
  }
  return FER_OK;
}
