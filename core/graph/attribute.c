#include "core/graph/attribute.h"

const fer_attribute* fer_node_attribute(const fer_node* node, const char* name) {
  const fer_attribute* attribute = node->attributes;
  while (attribute != NULL && !fer_text_equal(attribute->name, name)) {
    attribute = attribute->next;
  }
  return attribute;
}

static const fer_attribute* of_kind(const fer_node* node, const char* name,
                                    fer_attribute_kind kind) {
  const fer_attribute* attribute = fer_node_attribute(node, name);
  return attribute != NULL && attribute->kind == kind ? attribute : NULL;
}

int64_t fer_node_integer(const fer_node* node, const char* name, int64_t fallback) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_INT);
  return attribute != NULL ? attribute->integers[0] : fallback;
}

float fer_node_float(const fer_node* node, const char* name, float fallback) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_FLOAT);
  return attribute != NULL ? attribute->floats[0] : fallback;
}

const char* fer_node_string(const fer_node* node, const char* name, const char* fallback) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_STRING);
  return attribute != NULL ? attribute->strings[0].bytes : fallback;
}

fer_integers fer_node_integers(const fer_node* node, const char* name) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_INTS);
  return attribute != NULL ? (fer_integers){attribute->integers, attribute->count}
                           : (fer_integers){0};
}

fer_floats fer_node_floats(const fer_node* node, const char* name) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_FLOATS);
  return attribute != NULL ? (fer_floats){attribute->floats, attribute->count} : (fer_floats){0};
}

fer_strings fer_node_strings(const fer_node* node, const char* name) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_STRINGS);
  return attribute != NULL ? (fer_strings){attribute->strings, attribute->count} : (fer_strings){0};
}

fer_tensor* fer_node_tensor(const fer_node* node, const char* name) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_TENSOR);
  return attribute != NULL ? attribute->tensor : NULL;
}

fer_graph* fer_node_subgraph(const fer_node* node, const char* name) {
  const fer_attribute* attribute = of_kind(node, name, FER_ATTRIBUTE_GRAPH);
  return attribute != NULL ? attribute->graph : NULL;
}

fer_status fer_node_choice(const fer_node* node, const char* name, const char* const* choices,
                           int* out_choice) {
  const char* value = fer_node_string(node, name, choices[0]);
  for (int index = 0; choices[index] != NULL; index++) {
    if (fer_text_equal(value, choices[index])) {
      *out_choice = index;
      return FER_OK;
    }
  }
  fer_text all = {""};
  for (int index = 0; choices[index] != NULL; index++) {
    fer_text_append(all.chars, sizeof all.chars, "%s\"%s\"", index > 0 ? ", " : "", choices[index]);
  }
  return fer_node_fail(node, FER_INVALID_MODEL, "%s is \"%.80s\", but must be one of %s", name,
                       value, all.chars);
}

void fer_node_remove_attribute(fer_node* node, const char* name) {
  for (fer_attribute** link = &node->attributes; *link != NULL; link = &(*link)->next) {
    if (fer_text_equal((*link)->name, name)) {
      *link = (*link)->next;
      fer_node_touch(node);
      return;
    }
  }
}

fer_status fer_node_put_attribute(fer_module* module, fer_node* node,
                                  const fer_attribute* attribute) {
  fer_attribute* copy = NULL;
  FER_TRY(fer_arena_new(&module->arena, 1, &copy));
  if (attribute->tensor != NULL) {
    FER_TRY(fer_arena_defer(&module->arena, fer_release, fer_retain(attribute->tensor)));
  }
  *copy = *attribute;
  fer_node_remove_attribute(node, copy->name);
  copy->next = node->attributes;
  node->attributes = copy;
  fer_node_touch(node);
  return FER_OK;
}

const fer_attribute* fer_node_next_subgraph(const fer_node* node, const fer_attribute* previous) {
  const fer_attribute* attribute = previous != NULL ? previous->next : node->attributes;
  while (attribute != NULL && attribute->kind != FER_ATTRIBUTE_GRAPH) {
    attribute = attribute->next;
  }
  return attribute;
}
