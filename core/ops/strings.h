/* The attributes of TfIdfVectorizer. */
#ifndef FERRULE_CORE_OPS_STRINGS_H_
#define FERRULE_CORE_OPS_STRINGS_H_

#include "core/ops/column.h"

typedef struct fer_ngrams {
  bool count_once;
  fer_floats weights; /* one for each n-gram; empty for all ones */
  fer_column pool;
  fer_integers starts;  /* in the pool, of the 1-grams, the 2-grams and so on */
  fer_integers columns; /* one for each n-gram */
  int64_t width;        /* of the output */
  int64_t shortest;
  int64_t longest;
  int64_t most_skipped;
} fer_ngrams;

FER_MUST_CHECK fer_status fer_ngrams_of(const fer_node* node, fer_ngrams* out_ngrams);

/* Where in the pool the n-grams of `length` tokens end. */
static inline int64_t fer_ngrams_end(const fer_ngrams* ngrams, size_t length) {
  return length < ngrams->starts.count ? ngrams->starts.items[length] : ngrams->pool.count;
}

#endif
