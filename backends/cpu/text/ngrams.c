/* TfIdfVectorizer. The pool's n-grams form a trie, whose edges are kept in one hash table. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/lookup.h"
#include "core/ops/strings.h"

typedef struct edge_key {
  int64_t parent; /* a prefix's number; 0 for the empty one */
  int64_t token;
} edge_key;

typedef struct prefix {
  edge_key key;
  int64_t column; /* -1 if it is no n-gram itself */
  float weight;
} prefix;

typedef struct vectorizer {
  fer_ngrams ngrams;
  fer_lookup tokens;
  fer_table edges;
  prefix* prefixes;
  int64_t prefix_count;
} vectorizer;

static prefix* extend(const vectorizer* vectorizer, const prefix* parent, int64_t token) {
  const edge_key key = {parent - vectorizer->prefixes, token};
  return token < 0 ? NULL : fer_table_find(&vectorizer->edges, &key, sizeof(key));
}

static fer_status add_ngram(vectorizer* vectorizer, fer_arena* arena, int64_t begin, int64_t end,
                            size_t ngram) {
  const fer_column* pool = &vectorizer->ngrams.pool;
  prefix* current = vectorizer->prefixes;
  for (int64_t i = begin; i < end; i++) {
    const int64_t token = fer_lookup_find(&vectorizer->tokens, pool->dtype, pool->data, i);
    prefix* next = extend(vectorizer, current, token);
    if (next == NULL) {
      next = &vectorizer->prefixes[vectorizer->prefix_count++];
      *next = (prefix){{current - vectorizer->prefixes, token}, -1, 0};
      FER_TRY(fer_table_put(&vectorizer->edges, arena, &next->key, sizeof(next->key), next));
    }
    current = next;
  }
  const fer_ngrams* ngrams = &vectorizer->ngrams;
  current->column = ngrams->columns.items[ngram];
  current->weight = ngrams->weights.count > 0 ? ngrams->weights.items[ngram] : 1;
  return FER_OK;
}

static fer_status vectorizer_create(const fer_node* node, fer_arena* arena, void* state) {
  vectorizer* vectorizer = state;
  const fer_ngrams* ngrams = &vectorizer->ngrams;
  FER_TRY(fer_ngrams_of(node, &vectorizer->ngrams));
  FER_TRY(fer_lookup_build(arena, ngrams->pool, &vectorizer->tokens));
  FER_TRY(fer_arena_new(arena, ngrams->pool.count + 1, &vectorizer->prefixes));
  vectorizer->prefix_count = 1;
  size_t ngram = 0;
  for (int64_t length = 1; length <= (int64_t)ngrams->starts.count; length++) {
    const int64_t end = fer_ngrams_end(ngrams, (size_t)length);
    for (int64_t begin = ngrams->starts.items[length - 1]; begin < end; begin += length, ngram++) {
      if (length >= ngrams->shortest && length <= ngrams->longest) {
        FER_TRY(add_ngram(vectorizer, arena, begin, begin + length, ngram));
      }
    }
  }
  return FER_OK;
}

static int64_t row_length(const fer_operand* input) {
  return input->shape.rank == 0 ? 1 : input->shape.dims[input->shape.rank - 1];
}

static fer_status vectorizer_reshape(fer_call* call) {
  size_t offset = 0;
  return fer_call_reserve_scratch(call, row_length(&call->inputs[0]), sizeof(int64_t), &offset);
}

/* Counts the n-grams whose tokens are `step` apart. Single tokens count only at a step of 1. */
static void count_ngrams(const vectorizer* vectorizer, const int64_t* tokens, int64_t length,
                         int64_t step, float* counts) {
  for (int64_t start = 0; start < length; start++) {
    const prefix* current = vectorizer->prefixes;
    for (int64_t i = start; i < length && current != NULL; i += step) {
      current = extend(vectorizer, current, tokens[i]);
      if (current != NULL && current->column >= 0 && (step == 1 || i > start)) {
        const float before = vectorizer->ngrams.count_once ? 0 : counts[current->column];
        counts[current->column] = before + current->weight;
      }
    }
  }
}

static fer_status vectorizer_run(fer_call* call) {
  const vectorizer* vectorizer = call->state;
  const fer_ngrams* ngrams = &vectorizer->ngrams;
  const fer_operand* input = &call->inputs[0];
  const int64_t length = row_length(input);
  int64_t* tokens = call->scratch;
  memset(call->outputs[0].data, 0, fer_operand_bytes(&call->outputs[0]));
  for (int64_t row = 0; row * length < input->count; row++) {
    float* counts = (float*)call->outputs[0].data + (row * ngrams->width);
    for (int64_t i = 0; i < length; i++) {
      tokens[i] =
          fer_lookup_find(&vectorizer->tokens, input->dtype, input->data, (row * length) + i);
    }
    for (int64_t skipped = 0; skipped <= ngrams->most_skipped && skipped < length; skipped++) {
      FER_TRY(fer_call_check_cancelled(call));
      count_ngrams(vectorizer, tokens, length, skipped + 1, counts);
    }
  }
  return FER_OK;
}

const fer_kernel fer_cpu_ngram_kernels[] = {
    {.op = "TfIdfVectorizer",
     .state_size = sizeof(vectorizer),
     .create = vectorizer_create,
     .reshape = vectorizer_reshape,
     .run = vectorizer_run},
    {0},
};
