/* Checks a node against the signature in its operator's row; op.h gives the notation. */
#include "core/ops/signature.h"

#include <string.h>

#include "core/ops/rules.h"

enum { LETTER_COUNT = 26 };

typedef struct word {
  const char* text;
  size_t size; /* without its mark; 0 past the last word */
  bool optional;
  bool repeats;
} word;

/* Reads the word at `*position` and moves on, unless it repeats. */
static word next_word(const char** position) {
  const char* text = *position != NULL ? *position + strspn(*position, " ") : "";
  const size_t size = strcspn(text, " ?.");
  const bool optional = text[size] == '?';
  const word result = {text, size, optional, text[size + optional] == '.'};
  if (!result.repeats) {
    *position = text + strcspn(text, " ");
  }
  return result;
}

static int most_operands(const char* words) {
  int count = 0;
  for (word each = next_word(&words); each.size > 0; each = next_word(&words)) {
    if (each.repeats) {
      return FER_MAX_ARITY;
    }
    count++;
  }
  return count;
}

void fer_drop_spare_operands(fer_node* node) {
  const int inputs = node->capture_count > 0 ? FER_MAX_ARITY : most_operands(node->op->inputs);
  while (node->input_count > inputs && node->inputs[node->input_count - 1].edge == NULL) {
    node->input_count--;
  }
  const int outputs = most_operands(node->op->outputs);
  while (node->output_count > outputs && node->outputs[node->output_count - 1] == NULL) {
    node->output_count--;
  }
}

static bool word_is(const word* self, const char* text) {
  return strlen(text) == self->size && memcmp(self->text, text, self->size) == 0;
}

/* The dtype that a letter stands for, to read or to bind; NULL for another word. */
static fer_dtype* letter_of(const word* self, fer_dtype* letters) {
  const bool is_letter = self->size == 1 && self->text[0] >= 'A' && self->text[0] <= 'Z';
  return is_letter ? &letters[self->text[0] - 'A'] : NULL;
}

static bool dtype_fits(const word* expected, fer_dtype dtype, fer_dtype* letters) {
  fer_dtype* bound = letter_of(expected, letters);
  if (bound != NULL) {
    *bound = *bound == FER_NO_DTYPE ? dtype : *bound;
    return *bound == dtype;
  }
  if (word_is(expected, "index")) {
    return dtype == FER_INT32 || dtype == FER_INT64;
  }
  return word_is(expected, "tensor") || word_is(expected, fer_dtype_name(dtype));
}

static fer_status check_input(const fer_inference* inference, int index, const word* expected,
                              fer_dtype* letters) {
  const fer_type* type = &inference->inputs[index]->type;
  if (word_is(expected, "value")) {
    return FER_OK;
  }
  if (type->kind != FER_KIND_TENSOR || type->optional) {
    return fer_reject(inference, "input %d must be a tensor, not %s", index,
                      fer_type_text(type).chars);
  }
  if (dtype_fits(expected, type->dtype, letters)) {
    return FER_OK;
  }
  const fer_dtype* bound = letter_of(expected, letters);
  if (bound != NULL) {
    return fer_reject(inference, "input %d must be %s like an earlier one, not %s", index,
                      fer_dtype_name(*bound), fer_dtype_name(type->dtype));
  }
  const char* wanted = word_is(expected, "index")
                           ? "int32 or int64"
                           : fer_dtype_name(fer_dtype_named(expected->text, expected->size));
  return fer_reject(inference, "input %d must be %s, not %s", index, wanted,
                    fer_dtype_name(type->dtype));
}

static fer_status check_inputs(const fer_op* op, const fer_inference* inference,
                               fer_dtype* letters) {
  const int count = inference->node->input_count - inference->node->capture_count;
  const char* position = op->inputs;
  for (int index = 0;; index++) {
    const word expected = next_word(&position);
    const bool present = index < count && inference->inputs[index] != NULL;
    if (index >= count && (expected.size == 0 || expected.repeats)) {
      return FER_OK;
    }
    if (present && expected.size == 0) {
      return fer_reject(inference, "has %d inputs, which is more than the operator takes", count);
    }
    if (present) {
      FER_TRY(check_input(inference, index, &expected, letters));
    } else if (expected.size > 0 && !expected.optional) {
      return fer_reject(inference, "input %d is required", index);
    }
  }
}

static fer_status check_outputs(const fer_op* op, const fer_inference* inference,
                                fer_dtype* letters) {
  const fer_node* node = inference->node;
  const char* position = op->outputs;
  for (int index = 0;; index++) {
    const word expected = next_word(&position);
    const bool present = fer_node_output(node, index) != NULL;
    if (index >= node->output_count && (expected.size == 0 || expected.repeats)) {
      return FER_OK;
    }
    if (present && expected.size == 0) {
      return fer_reject(inference, "has %d outputs, which is more than the operator gives",
                        node->output_count);
    }
    if (!present && expected.size > 0 && !expected.optional && !expected.repeats) {
      return fer_reject(inference, "output %d is required", index);
    }
    const fer_dtype* bound = letter_of(&expected, letters);
    fer_set_output_dtype(inference, index,
                         bound != NULL ? *bound : fer_dtype_named(expected.text, expected.size));
  }
}

static const char* const kind_names[] = {
    "int", "ints", "float", "floats", "string", "strings", "tensor", "graph", "type", "reference",
};

static const fer_attribute* attribute_named(const fer_node* node, const word* name) {
  const fer_attribute* attribute = node->attributes;
  while (attribute != NULL && !word_is(name, attribute->name)) {
    attribute = attribute->next;
  }
  return attribute;
}

static fer_status check_attributes(const fer_op* op, const fer_inference* inference) {
  const char* position = op->attributes != NULL ? op->attributes : "";
  for (position += strspn(position, " "); *position != '\0'; position += strspn(position, " ")) {
    const word name = {.text = position, .size = strcspn(position, ":")};
    position += name.size + 1;
    const word kind = {.text = position, .size = strcspn(position, " !")};
    const bool required = position[kind.size] == '!';
    position += kind.size + required;
    const fer_attribute* attribute = attribute_named(inference->node, &name);
    if (attribute == NULL && required) {
      return fer_reject(inference, "attribute \"%.*s\" is required", (int)name.size, name.text);
    }
    if (attribute != NULL && !word_is(&kind, kind_names[attribute->kind])) {
      return fer_reject(inference, "attribute \"%s\" must be of kind %.*s, not %s", attribute->name,
                        (int)kind.size, kind.text, kind_names[attribute->kind]);
    }
  }
  return FER_OK;
}

fer_status fer_op_check_signature(const fer_op* op, const fer_inference* inference) {
  fer_dtype letters[LETTER_COUNT] = {FER_NO_DTYPE};
  FER_TRY(check_inputs(op, inference, letters));
  const fer_dtype main_dtype = letters['T' - 'A'];
  if (op->dtypes != 0 && main_dtype != FER_NO_DTYPE && !fer_dtype_in(main_dtype, op->dtypes)) {
    return fer_reject(inference, "does not take %s", fer_dtype_name(main_dtype));
  }
  FER_TRY(check_outputs(op, inference, letters));
  return check_attributes(op, inference);
}
