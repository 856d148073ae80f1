/* Most Inputs declare no shape. The first layer that cares often tells the rank, and the channels.
 */
#include "core/formats/ncnn/parts.h"

/* The search is short, which keeps reading linear. */
enum { MOST_STEPS = 64, IMAGE_RANK = 3 };

typedef struct search {
  int steps;
  int guess; /* 0 if no layer has a usual rank */
  fer_shape shape;
} search;

/* Or a deconvolution. */
static bool is_convolution(const fer_node* node) {
  return fer_text_matches("*onvolution*", node->type);
}

/* Only a convolution takes nothing but its usual rank. */
static bool learn_from(search* self, fer_node* node, bool same_shape) {
  enum { GROUPS = 7 };
  fer_layer layer;
  if (!is_convolution(node) || fer_layer_open(node, &layer) != FER_OK || layer.weight_count == 0) {
    return false;
  }
  const int64_t groups =
      fer_text_matches("*DepthWise*", node->type) ? fer_layer_positive(&layer, GROUPS, 1) : 1;
  self->shape = fer_shape_of_rank(layer.kind->usual_rank);
  self->shape.dims[0] = same_shape ? layer.weights[0].shape.dims[1] * groups : FER_DIM_UNKNOWN;
  return fer_shape_within_limits(&self->shape);
}

/* A convolution's further blobs are its weights and its bias. */
static int usual_rank(const fer_layer_kind* kind, const fer_use* use) {
  if (use == use->node->inputs || !is_convolution(use->node)) {
    return kind->usual_rank;
  }
  return use == use->node->inputs + 1 ? kind->usual_rank + 1 : 1;
}

static bool follow(search* self, const fer_edge* blob, bool same_shape) {
  for (const fer_use* use = blob->uses; use != NULL && self->steps < MOST_STEPS; use = use->next) {
    fer_node* node = use->node;
    const fer_layer_kind* kind = node != NULL ? fer_layer_kind_of(node) : NULL;
    self->steps++;
    if (kind == NULL) {
      continue;
    }
    if (use == node->inputs && learn_from(self, node, same_shape)) {
      return true;
    }
    self->guess = self->guess == 0 ? usual_rank(kind, use) : self->guess;
    /* One of two blobs of a BinaryOp or a Scale may have any lower rank. */
    const bool broadcasts = node->input_count > 1 && !kind->keeps_shape &&
                            !fer_node_is(node, FER_NCNN_DOMAIN ".Concat");
    const bool keeps = kind->keeps_shape || kind->keeps_rank;
    for (int index = 0; keeps && index < node->output_count; index++) {
      if (follow(self, node->outputs[index], same_shape && kind->keeps_shape)) {
        self->guess = self->shape.rank;
        return !broadcasts;
      }
    }
  }
  return false;
}

bool fer_ncnn_infer_shape(const fer_node* input, fer_shape* out_shape) {
  search self = {0};
  const bool is_certain = follow(&self, input->outputs[0], true);
  *out_shape =
      is_certain ? self.shape : fer_shape_of_rank(self.guess != 0 ? self.guess : IMAGE_RANK);
  return is_certain;
}
