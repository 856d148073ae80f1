/* What the attention fusion makes:
 *
 *   ferrule.Attention(query, key, value, bias?, condition?)
 *
 * It gives softmax(where(condition, scale * query key^T, fill) + bias) value. The first three are
 * [batch, heads, tokens, size] once transposed by `query_order`, `key_order` and `value_order`, and
 * the result is transposed by `output_order`. Each order keeps the last axis last, and defaults to
 * none. Everything broadcasts as in the MatMuls, Where and Add that it stands for.
 *
 * With a `group` above 1, each head of the key and the value stands for that many in a row.
 *
 * With `inverted`, the condition is true where a score is filled. A row of weights that Softmax
 * makes NaN, as when all its scores are minus infinity, is zeros with `guarded`. */
#ifndef FERRULE_CORE_OPS_ATTENTION_FUSED_H_
#define FERRULE_CORE_OPS_ATTENTION_FUSED_H_

#include "core/ops/attention/attention.h"

enum { FER_FUSED_ATTENTION_BIAS = 3, FER_FUSED_ATTENTION_CONDITION, FER_ATTENTION_RANK = 4 };

/* The attributes that hold the orders of query, key, value and output. */
extern const char* const fer_attention_orders[4];

/* In elements; 0 along an axis that is broadcast. `item` is 1 but for bias and condition. */
typedef struct fer_head_strides {
  int64_t batch;
  int64_t head;
  int64_t token;
  int64_t item;
} fer_head_strides;

/* For a dense tensor of a known shape, whose axes are aligned with the last of the four. */
fer_head_strides fer_head_strides_of(const fer_shape* shape);

/* Where a kernel finds everything. */
typedef struct fer_attention_geometry {
  int64_t batch;
  int64_t heads;
  int64_t group; /* head `h` of the query reads head `h / group` of the key and the value */
  int64_t queries;
  int64_t keys;
  int64_t size; /* of a query or a key */
  int64_t value_size;
  fer_head_strides query;
  fer_head_strides key;
  fer_head_strides value;
  fer_head_strides output;
  fer_head_strides bias;
  fer_head_strides condition;
} fer_attention_geometry;

/* For a ferrule.Attention whose shape rule has passed. `shapes` are those of its five inputs, with
 * NULL for an omitted one. */
fer_attention_geometry fer_fused_attention_geometry(const fer_node* node,
                                                    const fer_shape* const* shapes);

#endif
