/* Custom operators that are defined as ONNX functions. */
#ifndef FERRULE_CORE_RUNTIME_FUNCTION_OP_H_
#define FERRULE_CORE_RUNTIME_FUNCTION_OP_H_

#include "core/runtime/registry.h"

/* Registers a serialised FunctionProto, unless it would lead back to itself. */
FER_MUST_CHECK fer_status fer_registry_insert_function(fer_registry* registry, fer_string bytes);

#endif
