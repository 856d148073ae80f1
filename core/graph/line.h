/* Nodes that were read from text remember their line, for errors. */
#ifndef FERRULE_CORE_GRAPH_LINE_H_
#define FERRULE_CORE_GRAPH_LINE_H_

#include "core/graph/attribute.h"

/* It is no setting of the operator: neither custom operators nor written files get it. */
#define FER_LINE_ATTRIBUTE "ferrule.line"

/* 0 if it has none. */
static inline int fer_node_line(const fer_node* node) {
  return (int)fer_node_integer(node, FER_LINE_ATTRIBUTE, 0);
}

static inline bool fer_attribute_is_line(const fer_attribute* attribute) {
  return fer_text_equal(attribute->name, FER_LINE_ATTRIBUTE);
}

#endif
