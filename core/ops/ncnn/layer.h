/* ncnn's layers are operators of the domain "ncnn", each of which expands into standard ones.
 *
 * Such a node's inputs are the layer's blobs, and then its weights. The parameter with the id 3 is
 * its attribute "p3". Blobs have ncnn's shapes, but a layer is lowered with a batch axis of 1 in
 * front, which neighbours hand on. So the rewrites see the graphs that they know from ONNX.
 *
 * As in builder.h, the first failure is kept, and later calls give NULL or a harmless value. */
#ifndef FERRULE_CORE_OPS_NCNN_LAYER_H_
#define FERRULE_CORE_OPS_NCNN_LAYER_H_

#include "core/graph/line.h"
#include "core/ops/activation.h"
#include "core/ops/compose.h"

#define FER_NCNN_DOMAIN "ncnn"

/* What BatchNorm takes in place of a variance of 0. */
#define FER_NCNN_LEAST_VARIANCE 1e-8f

enum {
  FER_NCNN_PARAMETERS = 32,
  FER_NCNN_MAX_RANK = 4,
  FER_NCNN_MAX_WEIGHTS = 12,
  FER_NCNN_AUTOMATIC = -233, /* as a size, a pad or a step */
};

/* One array in the .bin. A tagged one says how it is stored; the others are float32. */
typedef struct fer_weight_layout {
  bool tagged;
  fer_shape shape;
} fer_weight_layout;

typedef struct fer_layer {
  fer_builder builder;
  fer_node* node;
  const struct fer_layer_kind* kind;
  int input_count; /* of blobs */
  int weight_count;
  fer_weight_layout weights[FER_NCNN_MAX_WEIGHTS];
  fer_edge** results; /* one for each output */
} fer_layer;

typedef struct fer_layer_kind {
  /* Returns the first result, and puts any others in `results`. */
  fer_edge* (*lower)(fer_layer* layer);
  void (*list_weights)(fer_layer* layer); /* optional */
  int least_inputs;
  int most_inputs;
  int most_outputs;
  bool unbatched; /* its results have no batch axis */

  /* For finding the rank of an Input that declares none. */
  bool keeps_shape;
  bool keeps_rank;
  int usual_rank; /* of its first input, or 0 */

  const void* detail; /* for functions that serve several rows */
} fer_layer_kind;

fer_status fer_layer_expand(fer_node* node);

/* A row of an operator table. The further arguments are fields of its fer_layer_kind. */
#define FER_LAYER(name, least, most, outputs, ...)                                           \
  {                                                                                          \
    FER_NCNN_DOMAIN "." name, "tensor?...", "tensor...", .expand = fer_layer_expand,         \
        .detail = &(const fer_layer_kind) {                                                  \
      .least_inputs = (least), .most_inputs = (most), .most_outputs = (outputs), __VA_ARGS__ \
    }                                                                                        \
  }

/* The same, for a layer with one input and one output. */
#define FER_UNARY_LAYER(name, ...) FER_LAYER(name, 1, 1, 1, __VA_ARGS__)

extern const fer_op fer_ncnn_convolution_ops[];
extern const fer_op fer_ncnn_detection_ops[];
extern const fer_op fer_ncnn_elementwise_ops[];
extern const fer_op fer_ncnn_norm_ops[];
extern const fer_op fer_ncnn_pooling_ops[];
extern const fer_op fer_ncnn_prior_ops[];
extern const fer_op fer_ncnn_product_ops[];
extern const fer_op fer_ncnn_recurrent_ops[];
extern const fer_op fer_ncnn_resize_ops[];
extern const fer_op fer_ncnn_shape_ops[];
extern const fer_op fer_ncnn_slicing_ops[];

/* NULL unless the node is a built-in layer. */
const fer_layer_kind* fer_layer_kind_of(const fer_node* node);

/* Checks a built-in layer's parameters as far as its weights depend on them, and lists those. */
FER_MUST_CHECK fer_status fer_layer_open(fer_node* node, fer_layer* out_layer);

/* Each fails the layer, and returns NULL. The last also blames an Input with a batch axis. */
fer_edge* fer_layer_reject(fer_layer* layer, const char* format, ...) FER_PRINTF(2);
fer_edge* fer_layer_refuse(fer_layer* layer, const char* setting);
fer_edge* fer_layer_misfit(fer_layer* layer, int input, const char* format, ...) FER_PRINTF(3);

static inline bool fer_layer_failed(const fer_layer* layer) {
  return layer->builder.status != FER_OK;
}

/* ---- Parameters (parameters.c) ---- */

const char* fer_parameter_name(int id);

/* ncnn stores some floats as the integer with their bits. Small integers stand for themselves. */
float fer_parameter_real(int64_t integer);

int64_t fer_layer_integer(fer_layer* layer, int id, int64_t fallback);
/* Fails, and gives `least`, unless it is in the range. */
int64_t fer_layer_within(fer_layer* layer, int id, int64_t fallback, int64_t least, int64_t most);
int64_t fer_layer_positive(fer_layer* layer, int id, int64_t fallback);
bool fer_layer_flag(fer_layer* layer, int id);
float fer_layer_real(fer_layer* layer, int id, float fallback);
fer_integers fer_layer_integers(fer_layer* layer, int id);
fer_floats fer_layer_reals(fer_layer* layer, int id);
/* NULL if it is absent or empty. */
const char* fer_layer_text(const fer_layer* layer, int id);

/* The shape that an Input or a MemoryData declares; of rank 0 if it has none. */
fer_shape fer_layer_declared_shape(fer_layer* layer);

/* Parameter `id` counts all weights. Gives how many there are for each of `a * b * c`. */
int64_t fer_layer_weight_share(fer_layer* layer, int id, int64_t a, int64_t b, int64_t c);

/* ---- Blobs (layer.c). Axes are ncnn's, without the batch. ---- */

/* With a batch axis. */
fer_edge* fer_layer_input(fer_layer* layer, int index);
/* As [1, c, h, w], or [1, h, w] for one spatial axis. Missing axes in front are added. */
fer_edge* fer_layer_image(fer_layer* layer, int spatial_rank);
const fer_shape* fer_layer_shape(const fer_layer* layer, int index);
/* The number of elements; not a known dimension if a size is not. */
fer_dim fer_layer_count(const fer_layer* layer, int index, int first_axis);
/* Makes an axis of a blob of this rank non-negative. */
int fer_layer_axis(fer_layer* layer, int64_t axis, int rank);

/* The axis that ncnn calls 'w', 'h', 'd' or 'c'; -1 if a blob of this rank lacks it. */
int fer_ncnn_axis_named(char letter, int rank);
/* Sizes, as in compose.h. That of an axis which the blob lacks is 1. */
fer_edge* fer_layer_size(fer_layer* layer, int index, int axis);
fer_edge* fer_layer_size_named(fer_layer* layer, int index, char letter);

fer_edge* fer_layer_scalar(fer_layer* layer, float value);
fer_edge* fer_layer_floats(fer_layer* layer, const float* values, int64_t count);
fer_edge* fer_layer_join(fer_layer* layer, fer_edge* const* parts, int count, int64_t axis);
/* Adds `count` axes of size 1, from position `first` on. */
fer_edge* fer_layer_add_axes(fer_layer* layer, fer_edge* edge, int first, int count);
/* `count` zeroed items that live as long as the graph; NULL after a failure. */
void* fer_layer_allocate(fer_layer* layer, size_t count, size_t item_size);

/* fer_layer_reshape(layer, x, 1, -1) */
#define fer_layer_reshape(layer, edge, ...) \
  fer_build(&(layer)->builder, "Reshape", (edge), fer_build_list(&(layer)->builder, __VA_ARGS__))

/* ---- Weights (weights.c), by their position in the layer's list ---- */

void fer_layer_list_tagged(fer_layer* layer, fer_shape shape);
void fer_layer_list_plain(fer_layer* layer, int64_t count);

/* As float32. */
fer_edge* fer_layer_weight(fer_layer* layer, int position);

/* For int8 layers, whose scales turn values into integers. */

/* A weight as its integers over `scales`, which has one value, or one for each row. */
fer_edge* fer_layer_quantised_weight(fer_layer* layer, int position, fer_edge* scales);
/* `values`, rounded to what int8 holds at this scale. */
fer_edge* fer_layer_round_to_int8(fer_layer* layer, fer_edge* values, fer_edge* scale);

/* ---- Others ---- */

/* Applies the activation of parameters 9 and 10 (elementwise.c). */
fer_edge* fer_layer_activate(fer_layer* layer, fer_edge* edge);

/* Gives the sizes that a shape expression lists, and returns their number (expression.c). */
int fer_layer_evaluate(fer_layer* layer, const char* expression,
                       fer_edge* out_sizes[FER_NCNN_MAX_RANK]);

/* Adds to the current error the Inputs before `blob` that seem to have a batch axis (advice.c). */
void fer_advise_on_batch_axes(const fer_node* node, const fer_edge* blob);

#endif
