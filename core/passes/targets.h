/* A graph that will be written to a file may use only the operators of that file's opset. */
#ifndef FERRULE_CORE_PASSES_TARGETS_H
#define FERRULE_CORE_PASSES_TARGETS_H

#include "core/passes/passes.h"

/* The first opset that has `type`, if it is a late one that rewrites build; else 0. */
int fer_first_opset_of(const char* type);

static inline bool fer_may_build(const fer_compiler* compiler, const char* type) {
  return compiler->file_opset == 0 || compiler->file_opset >= fer_first_opset_of(type);
}

#endif
