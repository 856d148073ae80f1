#include "core/runtime/filling.h"

/* Sizes that are known only when the model runs are guessed: a batch of one, and this otherwise. */
enum { GUESSED_SIZE = 256 };

/* The arena and the boundary hold about this many of the largest tensor. */
enum { LARGEST_TENSORS_HELD = 4, STAGING_BYTES = 3 << 20, BUFFER_OVERHEAD = 256 };

/* A cut may give up this share of the budget to find a narrower place. */
static const double most_given_up = 0.25;

typedef struct tally {
  size_t* reads; /* by edge id: how many of its uses have been passed */
  double weights;
  double largest;
  double crossing; /* bytes that are computed, and still to be read */
} tally;

static double guessed_bytes(const fer_edge* edge) {
  const fer_shape* shape = fer_edge_shape(edge);
  double bytes = fer_dtype_bits(fer_edge_dtype(edge)) / 8.0;
  for (int axis = 0; axis < shape->rank; axis++) {
    const fer_dim guess = axis == 0 ? 1 : GUESSED_SIZE;
    bytes *= (double)(fer_dim_is_known(shape->dims[axis]) ? shape->dims[axis] : guess);
  }
  return bytes;
}

static void count_node(tally* self, const fer_node* node) {
  for (int index = 0; index < node->input_count; index++) {
    const fer_edge* edge = node->inputs[index].edge;
    if (edge == NULL) {
      continue;
    }
    const size_t reads = ++self->reads[edge->id];
    const double bytes = guessed_bytes(edge);
    if (edge->constant != NULL) {
      self->weights += reads == 1 ? bytes + BUFFER_OVERHEAD : 0;
      continue;
    }
    self->largest = bytes > self->largest ? bytes : self->largest;
    self->crossing -= reads == edge->use_count ? bytes : 0;
  }
  for (int index = 0; index < node->output_count; index++) {
    const fer_edge* edge = node->outputs[index];
    const double bytes = edge != NULL ? guessed_bytes(edge) : 0;
    self->largest = bytes > self->largest ? bytes : self->largest;
    self->crossing += edge != NULL && edge->use_count > 0 ? bytes : 0;
  }
  for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
       attribute = fer_node_next_subgraph(node, attribute)) {
    const double crossing = self->crossing;
    for (const fer_node* inner = attribute->graph->first; inner != NULL; inner = inner->next) {
      count_node(self, inner);
    }
    self->crossing = crossing;
  }
}

static fer_node* find_cut(tally* self, fer_node* first, double budget, double weight_scale) {
  fer_node* cut = first;
  double least_crossing = 0;
  bool is_close = false;
  for (fer_node* node = first; node != NULL; node = node->next) {
    count_node(self, node);
    const double need =
        (self->weights * weight_scale) + (self->largest * LARGEST_TENSORS_HELD) + STAGING_BYTES;
    if (need > budget) {
      return cut;
    }
    if (!is_close || self->crossing <= least_crossing) {
      cut = node->next;
      least_crossing = self->crossing;
    }
    is_close = need >= budget * (1 - most_given_up);
  }
  return NULL;
}

fer_status fer_fill_device(fer_node* first, uint64_t budget, double weight_scale,
                           fer_node** out_rest) {
  const fer_module* module = first->graph->module;
  tally self = {0};
  FER_TRY(fer_allocate(module->pool, module->edge_count * sizeof *self.reads, FER_FOR_GRAPH,
                       (void*)&self.reads));
  *out_rest = find_cut(&self, first, (double)budget, weight_scale);
  fer_free(self.reads);
  return FER_OK;
}
