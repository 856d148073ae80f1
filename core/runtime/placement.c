#include "core/runtime/placement.h"

#include <string.h>

enum { PRECISION_COUNT = FER_COMPUTE_FAST + 1 };

typedef struct placer {
  const fer_config* config;
  fer_arena* arena;
  fer_place* places; /* by device rule (the default comes last), then by precision */
  bool* device_rule_matched;
  bool* precision_rule_matched;
} placer;

static bool pattern_matches(const char* pattern, const fer_node* node) {
  static const char op_prefix[] = "op:";
  if (strncmp(pattern, op_prefix, strlen(op_prefix)) != 0) {
    return fer_text_matches(pattern, node->name);
  }
  pattern += strlen(op_prefix);
  const char* dot = strrchr(node->type, '.');
  return fer_text_matches(pattern, node->type) ||
         (dot != NULL && fer_text_matches(pattern, dot + 1));
}

static fer_status fill_place(const placer* self, size_t rule, fer_precision precision,
                             fer_place* place) {
  const fer_config* config = self->config;
  fer_text reason = {""};
  place->precision = precision;
  if (rule < config->device_rule_count) {
    place->device = config->device_rules[rule].device;
    fer_text_append(reason.chars, sizeof reason.chars, "the device map's rule \"%.100s\"",
                    config->device_rules[rule].pattern);
  } else {
    place->device = config->device;
    fer_text_append(reason.chars, sizeof reason.chars, "the session's device");
  }
  if (precision != FER_COMPUTE_FP32 && place->device->backend == config->host_backend) {
    fer_text_append(reason.chars, sizeof reason.chars, ", which computes in fp32");
  }
  fer_text_make_utf8(reason.chars);
  return fer_arena_copy_text(self->arena, reason.chars, strlen(reason.chars), &place->reason);
}

static fer_status place_node(const placer* self, fer_node* node) {
  const fer_config* config = self->config;
  size_t rule = config->device_rule_count;
  fer_precision precision = config->precision;
  for (size_t index = config->device_rule_count; index-- > 0;) {
    if (pattern_matches(config->device_rules[index].pattern, node)) {
      self->device_rule_matched[index] = true;
      rule = index;
    }
  }
  for (size_t index = config->precision_rule_count; index-- > 0;) {
    if (pattern_matches(config->precision_rules[index].pattern, node)) {
      self->precision_rule_matched[index] = true;
      precision = config->precision_rules[index].precision;
    }
  }
  fer_place* place = &self->places[(rule * PRECISION_COUNT) + precision];
  node->place = place;
  return place->device == NULL ? fill_place(self, rule, precision, place) : FER_OK;
}

static fer_status place_graph(const placer* self, const fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    FER_TRY(place_node(self, node));
    for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
         attribute = fer_node_next_subgraph(node, attribute)) {
      FER_TRY(place_graph(self, attribute->graph));
    }
  }
  return FER_OK;
}

static fer_status fail_for_idle_rule(const char* map, const char* pattern, const fer_graph* graph) {
  const fer_node* example = graph->first;
  return fer_fail(FER_INVALID_ARGUMENT,
                  "the %s map's rule \"%.200s\" matches no node; a rule is a pattern for node "
                  "names, such as \"%.100s\", or for operators, such as \"op:%.100s\"",
                  map, pattern, example != NULL ? example->name : "*",
                  example != NULL ? example->type : "*");
}

fer_status fer_place_nodes(fer_module* module, const fer_config* config) {
  placer self = {.config = config, .arena = &module->arena};
  FER_TRY(
      fer_arena_new(self.arena, (config->device_rule_count + 1) * PRECISION_COUNT, &self.places));
  FER_TRY(fer_arena_new(self.arena, config->device_rule_count, &self.device_rule_matched));
  FER_TRY(fer_arena_new(self.arena, config->precision_rule_count, &self.precision_rule_matched));
  FER_TRY(place_graph(&self, module->main));
  for (size_t index = 0; index < config->device_rule_count; index++) {
    if (!self.device_rule_matched[index]) {
      return fail_for_idle_rule("device", config->device_rules[index].pattern, module->main);
    }
  }
  for (size_t index = 0; index < config->precision_rule_count; index++) {
    if (!self.precision_rule_matched[index]) {
      return fail_for_idle_rule("precision", config->precision_rules[index].pattern, module->main);
    }
  }
  return FER_OK;
}

const fer_kernel* fer_kernel_for(const fer_node* node) {
  return node->custom ? node->op->kernel
                      : node->place->device->backend->find_kernel(node->place, node);
}
