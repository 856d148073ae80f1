#include "core/runtime/carry.h"

#include <string.h>

#include "core/ops/append.h"

const fer_carry* fer_carry_to_input(const fer_carries* carries, int input) {
  for (int index = 0; index < carries->count; index++) {
    if (carries->items[index].input == input) {
      return &carries->items[index];
    }
  }
  return NULL;
}

const fer_carry* fer_carry_from_output(const fer_carries* carries, int output) {
  for (int index = 0; index < carries->count; index++) {
    if (carries->items[index].output == output) {
      return &carries->items[index];
    }
  }
  return NULL;
}

fer_shape fer_carry_inner_shape(const fer_carry* carry, const fer_shape* shape) {
  return carry->axis != FER_NO_GROWTH ? fer_shape_with_axis_first(shape, carry->axis) : *shape;
}

fer_shape fer_carry_model_shape(const fer_carry* carry, const fer_shape* shape) {
  return carry->axis != FER_NO_GROWTH ? fer_shape_with_axis_restored(shape, carry->axis) : *shape;
}

/* Whether `name` fits a pattern with at most one '*', and what that stands for. */
static bool fits(const char* pattern, const char* name, fer_string* out_middle) {
  const char* star = strchr(pattern, '*');
  *out_middle = (fer_string){name, 0};
  if (star == NULL) {
    return fer_text_equal(pattern, name);
  }
  const size_t before = (size_t)(star - pattern);
  const size_t after = strlen(star + 1);
  const size_t length = strlen(name);
  if (length < before + after) {
    return false;
  }
  *out_middle = (fer_string){name + before, length - before - after};
  return strncmp(pattern, name, before) == 0 && fer_text_equal(star + 1, name + length - after);
}

static int find_output(const fer_document* document, const char* pattern, fer_string middle) {
  for (int index = 0; index < document->output_count; index++) {
    fer_string found;
    if (fits(pattern, document->outputs[index].name, &found) && found.size == middle.size &&
        memcmp(found.bytes, middle.bytes, middle.size) == 0) {
      return index;
    }
  }
  return -1;
}

static fer_status check_carry(const fer_document* document, const fer_carries* carries,
                              const fer_carry* carry) {
  const fer_port* input = &document->inputs[carry->input];
  const fer_port* output = &document->outputs[carry->output];
  if (fer_carry_to_input(carries, carry->input) != NULL ||
      fer_carry_from_output(carries, carry->output) != NULL) {
    return fer_fail(FER_INVALID_ARGUMENT, "state: \"%.200s\" or \"%.200s\" is named twice",
                    output->name, input->name);
  }
  if (input->type.kind != FER_KIND_TENSOR || input->type.optional ||
      input->type.dtype == FER_STRING) {
    return fer_fail(FER_UNSUPPORTED,
                    "state: input \"%.200s\" is %s, but a state holds numbers only", input->name,
                    fer_type_text(&input->type).chars);
  }
  return FER_OK;
}

/* Adds the carry of the first rule that fits the input, and marks that rule as used. */
static fer_status carry_to(const fer_document* document, const fer_config* config, int input,
                           fer_carries* carries, bool* used) {
  const char* name = document->inputs[input].name;
  for (size_t index = 0; index < config->state_rule_count; index++) {
    const fer_state_rule* rule = &config->state_rules[index];
    fer_string middle;
    if (!fits(rule->input, name, &middle)) {
      continue;
    }
    const fer_carry carry = {input, find_output(document, rule->output, middle), FER_NO_GROWTH};
    if (carry.output < 0) {
      return fer_fail(FER_INVALID_ARGUMENT,
                      "state: no output \"%.200s\" goes with input \"%.200s\"", rule->output, name);
    }
    FER_TRY(check_carry(document, carries, &carry));
    carries->items[carries->count++] = carry;
    used[index] = true;
  }
  return FER_OK;
}

fer_status fer_carries_find(const fer_document* document, const fer_config* config,
                            fer_arena* arena, fer_carries* out_carries) {
  *out_carries = (fer_carries){0};
  if (config->state_rule_count == 0) {
    return FER_OK;
  }
  bool* used = NULL;
  FER_TRY(fer_arena_new(arena, config->state_rule_count, &used));
  FER_TRY(fer_arena_new(arena, document->required_input_count, &out_carries->items));
  for (int input = 0; input < document->required_input_count; input++) {
    FER_TRY(carry_to(document, config, input, out_carries, used));
  }
  for (size_t index = 0; index < config->state_rule_count; index++) {
    if (!used[index]) {
      return fer_fail(FER_INVALID_ARGUMENT,
                      "state: the model requires no input \"%.200s\"; the output comes first, and "
                      "then the input that it feeds",
                      config->state_rules[index].input);
    }
  }
  return FER_OK;
}

static fer_status check_types(const fer_graph* graph, const fer_carry* carry) {
  const fer_edge* input = graph->inputs[carry->input];
  const fer_type* given = &graph->outputs[carry->output].edge->fact.type;
  if (!fer_types_match(given, &input->fact.type) ||
      fer_shapes_conflict(&given->shape, fer_edge_shape(input))) {
    return fer_fail(FER_INVALID_ARGUMENT, "state: input \"%.200s\" is %s, but its output is %s",
                    input->name, fer_type_text(&input->fact.type).chars,
                    fer_type_text(given).chars);
  }
  return FER_OK;
}

fer_status fer_carries_grow_in_place(fer_carries* carries, const fer_compiler* compiler,
                                     fer_module* module) {
  if (carries->count == 0) {
    return FER_OK;
  }
  for (fer_carry* carry = carries->items; carry < carries->items + carries->count; carry++) {
    FER_TRY(check_types(module->main, carry));
  }
  for (fer_carry* carry = carries->items; carry < carries->items + carries->count; carry++) {
    FER_TRY(
        fer_grow_cache_in_place(compiler, module->main, carry->input, carry->output, &carry->axis));
  }
  FER_TRY(fer_analyse(compiler, module->main));
  fer_prune(module);
  return fer_report_status(compiler->report);
}
