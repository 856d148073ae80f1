/* The steps of the ncnn reader. */
#ifndef FERRULE_CORE_FORMATS_NCNN_PARTS_H_
#define FERRULE_CORE_FORMATS_NCNN_PARTS_H_

#include "core/formats/source.h"
#include "core/ops/ncnn/layer.h"

#define FER_NCNN_MAGIC "7767517"

/* An old array has the id -23300 - id, and its length as its first value. */
enum { FER_NCNN_OLD_ARRAY_BASE = -23300 };

/* For "%.*s". */
#define FER_WORD(word) \
  (int)((word).size < 100 ? (word).size : 100), ((word).size > 0 ? (word).bytes : "")

/* Takes the next word off the front of a line; an empty one at its end. Quotes keep spaces in. */
fer_string fer_ncnn_next_word(fer_string* line);

/* Reads a word such as "3=1.5" into an attribute of `node`. */
fer_status fer_ncnn_read_parameter(fer_node* node, fer_string word);

/* Adds a node for each layer to the module's main graph, which has no inputs or outputs yet. An
 * Input's node reads an edge that nothing produces. */
fer_status fer_ncnn_read_layers(fer_module* module, fer_string text);

/* Adds the weights to the inputs of the nodes. */
fer_status fer_ncnn_read_weights(const fer_source* source, fer_document* document);

/* What the layers after an Input that declares no shape say of it. Returns whether they settle its
 * rank; if not, the shape is a guess. */
bool fer_ncnn_infer_shape(const fer_node* input, fer_shape* out_shape);

#endif
