#include "backends/cpu/onednn/choice.h"

#include "core/runtime/backend.h"

bool fer_onednn_is_chosen(const fer_node* node) {
  const fer_kernel_choice choice = fer_kernel_choice_of(node);
  if (choice != FER_CHOOSE_FASTEST) {
    return choice == FER_CHOOSE_ONEDNN;
  }
  return fer_node_is(node, "ferrule.Deconvolution");
}
