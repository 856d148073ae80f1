#include "core/ops/einsum.h"

#include <string.h>

#include "core/ops/families.h"
#include "core/ops/rules.h"

typedef struct parser {
  const fer_node* node;
  const char* equation;
  const char* next;
  int broadcast_rank; /* the most axes that an operand's "..." has stood for */
} parser;

static fer_status reject(const parser* parser, const char* reason) {
  return fer_node_fail(parser->node, FER_INVALID_MODEL, "equation \"%.100s\" %s", parser->equation,
                       reason);
}

static bool take(parser* parser, const char* token) {
  parser->next += strspn(parser->next, " ");
  const bool found = strncmp(parser->next, token, strlen(token)) == 0;
  parser->next += found ? strlen(token) : 0;
  return found;
}

static int label_of(char letter) {
  if (letter >= 'A' && letter <= 'Z') {
    return FER_MAX_RANK + (letter - 'A');
  }
  return letter >= 'a' && letter <= 'z' ? FER_MAX_RANK + 26 + (letter - 'a') : -1;
}

/* Reads the letters of a term. `out_dots` is where its "..." stands among them, or -1. */
static fer_status parse_letters(parser* parser, fer_einsum_term* term, int* out_dots) {
  *out_dots = -1;
  for (;;) {
    if (take(parser, "...")) {
      if (*out_dots >= 0) {
        return reject(parser, "has a term with two ellipses");
      }
      *out_dots = term->rank;
    } else if (label_of(*parser->next) < 0) {
      return FER_OK;
    } else if (term->rank == FER_MAX_RANK) {
      return reject(parser, "has a term with too many axes");
    } else {
      term->labels[term->rank++] = (uint8_t)label_of(*parser->next++);
    }
  }
}

/* The axes of an ellipsis line up from the right, as in broadcasting. */
static fer_status insert_ellipsis(const parser* parser, fer_einsum_term* term, int at, int count) {
  if (term->rank + count > FER_MAX_RANK) {
    return reject(parser, "has a term with too many axes");
  }
  memmove(term->labels + at + count, term->labels + at, (size_t)(term->rank - at));
  for (int i = 0; i < count; i++) {
    term->labels[at + i] = (uint8_t)(FER_MAX_RANK - count + i);
  }
  term->rank += count;
  return FER_OK;
}

static fer_status parse_operand(parser* parser, const fer_shape* shape, fer_einsum_term* term) {
  int dots;
  FER_TRY(parse_letters(parser, term, &dots));
  const int unnamed = shape->rank - term->rank;
  if (unnamed < 0 || (unnamed > 0 && dots < 0)) {
    return fer_node_fail(parser->node, FER_INVALID_MODEL,
                         "equation \"%.100s\" names %d axes of an input of shape %s",
                         parser->equation, term->rank, fer_shape_text(shape).chars);
  }
  parser->broadcast_rank = unnamed > parser->broadcast_rank ? unnamed : parser->broadcast_rank;
  return dots < 0 ? FER_OK : insert_ellipsis(parser, term, dots, unnamed);
}

int fer_einsum_find(const fer_einsum_term* term, int label) {
  const uint8_t* found = memchr(term->labels, label, (size_t)term->rank);
  return found != NULL ? (int)(found - term->labels) : -1;
}

static int occurrences(const fer_einsum* einsum, int label) {
  int count = 0;
  for (int i = 0; i < einsum->operand_count; i++) {
    for (int axis = 0; axis < einsum->operands[i].rank; axis++) {
      count += einsum->operands[i].labels[axis] == label;
    }
  }
  return count;
}

/* Without an arrow, the result has the letters that occur once, in alphabetical order. */
static fer_status imply_result(const parser* parser, fer_einsum* einsum) {
  fer_einsum_term* result = &einsum->result;
  for (int label = FER_MAX_RANK; label < FER_EINSUM_LABELS; label++) {
    if (occurrences(einsum, label) != 1) {
      continue;
    }
    if (result->rank == FER_MAX_RANK) {
      return reject(parser, "has a result with too many axes");
    }
    result->labels[result->rank++] = (uint8_t)label;
  }
  return insert_ellipsis(parser, result, 0, parser->broadcast_rank);
}

static fer_status parse_result(parser* parser, fer_einsum* einsum) {
  fer_einsum_term* result = &einsum->result;
  int dots;
  FER_TRY(parse_letters(parser, result, &dots));
  for (int axis = 0; axis < result->rank; axis++) {
    const int label = result->labels[axis];
    if (occurrences(einsum, label) == 0 || fer_einsum_find(result, label) != axis) {
      return reject(parser, "has a letter in its result that is repeated, or in no input");
    }
  }
  return dots < 0 ? FER_OK : insert_ellipsis(parser, result, dots, parser->broadcast_rank);
}

static fer_status merge_sizes(const parser* parser, fer_symbols* symbols, const fer_shape* shape,
                              const fer_einsum_term* term, fer_dim* sizes) {
  for (int axis = 0; axis < term->rank; axis++) {
    const int label = term->labels[axis];
    const fer_dim size = shape->dims[axis];
    if (fer_dims_conflict(size, shape->dims[fer_einsum_find(term, label)]) ||
        (size != 1 && sizes[label] != 1 && fer_dims_conflict(size, sizes[label]))) {
      return fer_node_fail(parser->node, FER_INVALID_MODEL,
                           "in equation \"%.100s\", axis %d of %s differs from its namesake",
                           parser->equation, axis, fer_shape_text(shape).chars);
    }
    sizes[label] = fer_dim_broadcast(symbols, sizes[label], size);
  }
  return FER_OK;
}

fer_status fer_einsum_of(const fer_node* node, fer_symbols* symbols, const fer_shape* const* shapes,
                         fer_einsum* out_einsum) {
  if (node->input_count > FER_EINSUM_MAX_OPERANDS) {
    return fer_node_fail(node, FER_UNSUPPORTED, "has %d inputs; the limit is %d", node->input_count,
                         FER_EINSUM_MAX_OPERANDS);
  }
  const char* equation = fer_node_string(node, "equation", "");
  parser parser = {node, equation, equation, 0};
  *out_einsum = (fer_einsum){.operand_count = node->input_count};
  for (int label = 0; label < FER_EINSUM_LABELS; label++) {
    out_einsum->sizes[label] = 1;
  }
  for (int i = 0; i < node->input_count; i++) {
    if (i > 0 && !take(&parser, ",")) {
      return reject(&parser, "lacks a term for each input");
    }
    FER_TRY(parse_operand(&parser, shapes[i], &out_einsum->operands[i]));
    FER_TRY(merge_sizes(&parser, symbols, shapes[i], &out_einsum->operands[i], out_einsum->sizes));
  }
  FER_TRY(take(&parser, "->") ? parse_result(&parser, out_einsum)
                              : imply_result(&parser, out_einsum));
  return *parser.next == '\0' ? FER_OK
                              : reject(&parser, "has a stray character or a term too many");
}

static fer_status einsum_shape(const fer_inference* inference) {
  const fer_shape* shapes[FER_EINSUM_MAX_OPERANDS];
  for (int i = 0; i < inference->node->input_count && i < FER_EINSUM_MAX_OPERANDS; i++) {
    if (fer_input(inference, i) == NULL) {
      return fer_reject(inference, "input %d is missing", i);
    }
    shapes[i] = fer_input_shape(inference, i);
  }
  fer_einsum einsum;
  FER_TRY(fer_einsum_of(inference->node, inference->symbols, shapes, &einsum));
  fer_shape output = {.rank = einsum.result.rank};
  for (int axis = 0; axis < output.rank; axis++) {
    output.dims[axis] = einsum.sizes[einsum.result.labels[axis]];
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

const fer_op fer_einsum_ops[] = {
    {"Einsum", "T T...", "T", FER_NUMBERS, "equation:string!", .shape = einsum_shape,
     .expand = fer_einsum_expand},
    {0},
};
