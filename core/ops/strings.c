/* Operators on strings. com.microsoft.Tokenizer is here because scikit-learn's text pipelines are
 * converted to it. */
#include "core/ops/strings.h"

#include "core/base/checked.h"
#include "core/ops/control.h"
#include "core/ops/families.h"
#include "core/ops/rules.h"

static fer_status pieces_shape(const fer_inference* inference) {
  fer_shape shape = *fer_input_shape(inference, 0);
  fer_set_output_shape(inference, 1, &shape);
  FER_TRY(fer_shape_insert_axis(inference->node, &shape, -1, FER_DIM_UNKNOWN));
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

static fer_status normalizer_shape(const fer_inference* inference) {
  fer_shape shape = *fer_input_shape(inference, 0);
  if (shape.rank != 1 && (shape.rank != 2 || fer_dims_conflict(shape.dims[0], 1))) {
    return fer_reject(inference, "X must have the shape [C] or [1,C], not %s",
                      fer_shape_text(&shape).chars);
  }
  shape.dims[shape.rank - 1] = FER_DIM_UNKNOWN;
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

static fer_status check_pool(const fer_node* node, fer_ngrams* ngrams) {
  int64_t total = 0;
  for (size_t length = 1; length <= ngrams->starts.count; length++) {
    const int64_t begin = ngrams->starts.items[length - 1];
    const int64_t end = fer_ngrams_end(ngrams, length);
    if (begin < 0 || begin > end || end > ngrams->pool.count ||
        (end - begin) % (int64_t)length != 0) {
      return fer_node_fail(node, FER_INVALID_MODEL,
                           "ngram_counts puts the %zu-grams at [%lld, %lld) in a pool of %lld",
                           length, (long long)begin, (long long)end, (long long)ngrams->pool.count);
    }
    total += (end - begin) / (int64_t)length;
  }
  FER_TRY(fer_require_length(node, "ngram_indexes", (int64_t)ngrams->columns.count, total, false));
  FER_TRY(fer_require_length(node, "weights", (int64_t)ngrams->weights.count, total, true));
  for (size_t i = 0; i < ngrams->columns.count; i++) {
    const int64_t column = ngrams->columns.items[i];
    if (column < 0 || column >= FER_MAX_ELEMENTS) {
      return fer_node_fail(node, FER_INVALID_MODEL, "ngram_indexes holds %lld, which is no column",
                           (long long)column);
    }
    ngrams->width = fer_max(ngrams->width, column + 1);
  }
  return FER_OK;
}

fer_status fer_ngrams_of(const fer_node* node, fer_ngrams* out_ngrams) {
  static const char* const modes[] = {"TF", "IDF", "TFIDF", NULL};
  int mode = 0;
  FER_TRY(fer_node_choice(node, "mode", modes, &mode));
  *out_ngrams =
      (fer_ngrams){.count_once = mode == 1,
                   .weights = mode == 0 ? (fer_floats){0} : fer_node_floats(node, "weights"),
                   .starts = fer_node_integers(node, "ngram_counts"),
                   .columns = fer_node_integers(node, "ngram_indexes"),
                   .shortest = fer_node_integer(node, "min_gram_length", 1),
                   .longest = fer_node_integer(node, "max_gram_length", 1),
                   .most_skipped = fer_node_integer(node, "max_skip_count", 0)};
  if (out_ngrams->shortest < 1 || out_ngrams->longest < out_ngrams->shortest ||
      out_ngrams->most_skipped < 0) {
    return fer_node_fail(
        node, FER_INVALID_MODEL,
        "it needs 1 <= min_gram_length <= max_gram_length, and max_skip_count >= 0");
  }
  FER_TRY(fer_node_required_column(node, "pool", &out_ngrams->pool));
  return check_pool(node, out_ngrams);
}

static fer_status vectorizer_shape(const fer_inference* inference) {
  fer_ngrams ngrams;
  FER_TRY(fer_ngrams_of(inference->node, &ngrams));
  if ((ngrams.pool.dtype == FER_STRING) != (fer_input_dtype(inference, 0) == FER_STRING)) {
    return fer_reject(inference, "X is %s, but the pool is %s",
                      fer_dtype_name(fer_input_dtype(inference, 0)),
                      fer_dtype_name(ngrams.pool.dtype));
  }
  const fer_shape* input = fer_input_shape(inference, 0);
  if (input->rank > 2) {
    return fer_reject(inference, "X must have the shape [C] or [N,C], not %s",
                      fer_shape_text(input).chars);
  }
  const fer_shape shape =
      input->rank == 2 ? FER_SHAPE(input->dims[0], ngrams.width) : FER_SHAPE(ngrams.width);
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

const fer_op fer_string_ops[] = {
    {.type = "StringConcat",
     .inputs = "string string",
     .outputs = "string",
     .shape = fer_shape_of_broadcast},
    {.type = "StringSplit",
     .inputs = "string",
     .outputs = "string int64?",
     .attributes = "delimiter:string maxsplit:int",
     .flags = FER_OP_DYNAMIC,
     .shape = pieces_shape},
    {.type = "StringNormalizer",
     .inputs = "string",
     .outputs = "string",
     .attributes =
         "case_change_action:string is_case_sensitive:int locale:string stopwords:strings",
     .flags = FER_OP_DYNAMIC,
     .shape = normalizer_shape},
    {.type = "RegexFullMatch",
     .inputs = "string",
     .outputs = "bool",
     .attributes = "pattern:string",
     .shape = fer_shape_like_input},
    {.type = "TfIdfVectorizer",
     .inputs = "T",
     .outputs = "float32",
     .dtypes = FER_ONLY(FER_STRING) | FER_ONLY(FER_INT32) | FER_ONLY(FER_INT64),
     .attributes = "mode:string! ngram_counts:ints! ngram_indexes:ints! max_skip_count:int! "
                   "min_gram_length:int! max_gram_length:int! pool_int64s:ints "
                   "pool_strings:strings weights:floats",
     .shape = vectorizer_shape},
    {.type = "com.microsoft.Tokenizer",
     .inputs = "string",
     .outputs = "string",
     .attributes = "mark:int! mincharnum:int! pad_value:string! separators:strings tokenexp:string",
     .flags = FER_OP_DYNAMIC,
     .shape = pieces_shape},
    {0},
};
