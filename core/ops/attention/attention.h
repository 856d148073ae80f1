/* The inputs, outputs and settings of Attention. */
#ifndef FERRULE_CORE_OPS_ATTENTION_ATTENTION_H_
#define FERRULE_CORE_OPS_ATTENTION_ATTENTION_H_

#include "core/ops/rules.h"

enum {
  FER_ATTENTION_QUERY,
  FER_ATTENTION_KEY,
  FER_ATTENTION_VALUE,
  FER_ATTENTION_MASK,
  FER_ATTENTION_PAST_KEY,
  FER_ATTENTION_PAST_VALUE,
  FER_ATTENTION_KEY_LENGTHS,
  FER_ATTENTION_INPUT_COUNT,
};

enum {
  FER_ATTENTION_OUTPUT,
  FER_ATTENTION_PRESENT_KEY,
  FER_ATTENTION_PRESENT_VALUE,
  FER_ATTENTION_SCORES,
  FER_ATTENTION_OUTPUT_COUNT,
};

/* Which stage of the scores the last output shows. */
typedef enum fer_score_stage {
  FER_SCORES_SCALED,
  FER_SCORES_CAPPED,
  FER_SCORES_MASKED,
  FER_SCORES_NORMALISED,
  FER_SCORE_STAGE_COUNT,
} fer_score_stage;

typedef struct fer_attention {
  int64_t query_heads; /* these two are 0 if the inputs have an axis for heads */
  int64_t key_heads;
  int64_t left_window;  /* keys visible before the query's position; -1 for all */
  int64_t right_window; /* and after it; 0 for causal attention */
  float softcap;        /* 0 for none */
  fer_dtype softmax_dtype;
  fer_score_stage stage;
  bool tokens_first; /* K and V are [tokens, batch, heads, size]; an attribute of Ferrule's own */
} fer_attention;

/* Reads and checks the attributes, and which inputs are given. `query_rank` may be unknown. */
FER_MUST_CHECK fer_status fer_attention_read(const fer_node* node, int query_rank,
                                             fer_attention* out_attention);

/* Whether the node has no past and no present, and an axis for heads. */
bool fer_attention_can_read_tokens_first(const fer_node* node);

fer_status fer_attention_expand(fer_node* node);
fer_status fer_flex_attention_expand(fer_node* node);

#endif
