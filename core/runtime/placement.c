#include "core/runtime/placement.h"

#include <string.h>

#include "core/runtime/filling.h"

enum { PRECISION_COUNT = FER_COMPUTE_UPCAST + 1 };

typedef struct fer_placer {
  const fer_config* config;
  fer_arena* arena;
  fer_sites* sites;
  fer_place* places; /* by device rule (the default comes last), then by precision */
  bool* device_rule_matched;
  bool* precision_rule_matched;
} placer;

/* ---- Sites ---- */

static fer_status find_pool(const placer* self, fer_device* device, fer_pool** out_pool) {
  const fer_config* config = self->config;
  for (size_t index = 0; index < config->device_pool_count; index++) {
    if (fer_pool_device(config->device_pools[index]) == device) {
      *out_pool = config->device_pools[index];
      return FER_OK;
    }
  }
  FER_TRY(device->backend->accelerator->new_pool(device, config->device_limit, out_pool));
  return fer_arena_defer(self->arena, fer_release, *out_pool);
}

static fer_status add_host_site(const placer* self) {
  const fer_config* config = self->config;
  FER_TRY(fer_arena_new(self->arena, config->device_rule_count + 2, &self->sites->items));
  fer_site* host = &self->sites->items[0];
  FER_TRY(config->host_backend->open_device(config->pool, 0, &host->device));
  host->pool = config->pool;
  self->sites->count = 1;
  return fer_arena_defer(self->arena, fer_release, host->device);
}

static fer_status find_site(const placer* self, fer_device* device, int* out_site) {
  fer_sites* sites = self->sites;
  size_t index = 0;
  if (device != NULL && device->backend != self->config->host_backend) {
    while (index < sites->count && sites->items[index].device != device) {
      index++;
    }
  }
  if (index == sites->count) {
    sites->items[index].device = device;
    FER_TRY(find_pool(self, device, &sites->items[index].pool));
    sites->count++;
  }
  *out_site = (int)index;
  return FER_OK;
}

/* ---- Places ---- */

static fer_status keep_reason(const placer* self, fer_text* reason, fer_place* place) {
  fer_text_make_utf8(reason->chars);
  return fer_arena_copy_text(self->arena, reason->chars, strlen(reason->chars), &place->reason);
}

static fer_status add_fallback(const placer* self, fer_place* place) {
  fer_place* fallback = NULL;
  FER_TRY(fer_arena_new(self->arena, 1, &fallback));
  *fallback = (fer_place){.device = self->sites->items[0].device, .on_host = fallback};
  place->on_host = fallback;
  fer_text reason = {""};
  fer_text_append(
      reason.chars, sizeof reason.chars,
      "fallback: %s has no kernel for this operator with these types, sizes and attributes",
      place->device->name);
  return keep_reason(self, &reason, fallback);
}

static fer_status fill_place(const placer* self, size_t rule, fer_precision precision,
                             fer_place* place) {
  const fer_config* config = self->config;
  const bool by_rule = rule < config->device_rule_count;
  FER_TRY(
      find_site(self, by_rule ? config->device_rules[rule].device : config->device, &place->site));
  place->device = self->sites->items[place->site].device;
  place->precision = precision;
  place->cpu_kernels = config->cpu_kernels;
  place->on_host = place;
  fer_text reason = {""};
  if (by_rule && config->device_rules[rule].pattern == NULL) {
    fer_text_append(reason.chars, sizeof reason.chars, "the automatic device map: it fits there");
  } else if (by_rule) {
    fer_text_append(reason.chars, sizeof reason.chars, "the device map's rule \"%.100s\"",
                    config->device_rules[rule].pattern);
  } else {
    fer_text_append(reason.chars, sizeof reason.chars, "the session's device");
  }
  const bool is_honoured = place->site != 0 && fer_precision_allows_halves(precision);
  if (precision == FER_COMPUTE_UPCAST) {
    fer_text_append(reason.chars, sizeof reason.chars, ", with halves held in fp32");
  } else if (place->site == 0 && precision >= FER_COMPUTE_BF16) {
    fer_text_append(reason.chars, sizeof reason.chars, ", in fp32 unless the kernel says bf16");
  } else if (precision != FER_COMPUTE_FP32 && !is_honoured) {
    fer_text_append(reason.chars, sizeof reason.chars, ", which computes this in fp32");
  }
  FER_TRY(keep_reason(self, &reason, place));
  return place->site != 0 ? add_fallback(self, place) : FER_OK;
}

static fer_status put_in_place(const placer* self, size_t rule, fer_precision precision,
                               fer_node* node) {
  fer_place* place = &self->places[(rule * PRECISION_COUNT) + precision];
  node->place = place;
  return place->device == NULL ? fill_place(self, rule, precision, place) : FER_OK;
}

static bool pattern_matches(const char* pattern, const fer_node* node) {
  static const char op_prefix[] = "op:";
  if (pattern == NULL) {
    return false;
  }
  if (strncmp(pattern, op_prefix, strlen(op_prefix)) != 0) {
    return fer_text_matches(pattern, node->name);
  }
  pattern += strlen(op_prefix);
  const char* dot = strrchr(node->type, '.');
  return fer_text_matches(pattern, node->type) ||
         (dot != NULL && fer_text_matches(pattern, dot + 1));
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
  return put_in_place(self, rule, precision, node);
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

fer_status fer_place_nodes(fer_module* module, const fer_config* config, fer_arena* arena,
                           fer_sites* out_sites) {
  placer* self = NULL;
  FER_TRY(fer_arena_new(arena, 1, &self));
  *self = (placer){.config = config, .arena = arena, .sites = out_sites};
  out_sites->placer = self;
  int default_site = 0;
  FER_TRY(add_host_site(self));
  FER_TRY(find_site(self, config->device, &default_site));
  FER_TRY(fer_arena_new(arena, (config->device_rule_count + 1) * PRECISION_COUNT, &self->places));
  FER_TRY(fer_arena_new(arena, config->device_rule_count, &self->device_rule_matched));
  FER_TRY(fer_arena_new(arena, config->precision_rule_count, &self->precision_rule_matched));
  FER_TRY(place_graph(self, module->main));
  for (size_t index = 0; index < config->device_rule_count; index++) {
    if (!self->device_rule_matched[index] && config->device_rules[index].pattern != NULL) {
      return fail_for_idle_rule("device", config->device_rules[index].pattern, module->main);
    }
  }
  for (size_t index = 0; index < config->precision_rule_count; index++) {
    if (!self->precision_rule_matched[index]) {
      return fail_for_idle_rule("precision", config->precision_rules[index].pattern, module->main);
    }
  }
  return FER_OK;
}

/* ---- By memory ---- */

/* Moves a node that is on the session's default device, with those of its subgraphs. */
static fer_status move_node(const placer* self, size_t rule, fer_node* node) {
  const fer_place* defaults = &self->places[self->config->device_rule_count * PRECISION_COUNT];
  if (node->place == &defaults[node->place->precision]) {
    FER_TRY(put_in_place(self, rule, node->place->precision, node));
  }
  for (const fer_attribute* attribute = fer_node_next_subgraph(node, NULL); attribute != NULL;
       attribute = fer_node_next_subgraph(node, attribute)) {
    for (fer_node* inner = attribute->graph->first; inner != NULL; inner = inner->next) {
      FER_TRY(move_node(self, rule, inner));
    }
  }
  return FER_OK;
}

static uint64_t free_memory(const fer_site* site) {
  const fer_pool_stats stats = fer_pool_get_stats(site->pool);
  /* Without a limit, a part is left to the driver and to other processes. */
  const uint64_t ceiling = stats.limit != 0 ? stats.limit : site->device->memory / 8 * 7;
  return ceiling > stats.in_use ? ceiling - stats.in_use : 0;
}

fer_status fer_place_by_memory(const fer_module* module, const fer_sites* sites) {
  const placer* self = sites->placer;
  const fer_config* config = self->config;
  /* Packing pads weights a little, and may keep them in halves. */
  const double weight_scale = fer_precision_allows_halves(config->precision) ? 0.65 : 1.15;
  fer_node* node = module->main->first;
  for (size_t rule = 0; rule < config->device_rule_count && node != NULL; rule++) {
    if (config->device_rules[rule].pattern != NULL) {
      continue;
    }
    int site = 0;
    fer_node* rest = NULL;
    FER_TRY(find_site(self, config->device_rules[rule].device, &site));
    FER_TRY(fer_fill_device(node, free_memory(&sites->items[site]), weight_scale, &rest));
    for (; node != rest; node = node->next) {
      FER_TRY(move_node(self, rule, node));
    }
  }
  return FER_OK;
}
