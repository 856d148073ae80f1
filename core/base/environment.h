/* The process's environment variables. */
#ifndef FERRULE_CORE_BASE_ENVIRONMENT_H_
#define FERRULE_CORE_BASE_ENVIRONMENT_H_

#include <stddef.h>

/* NULL if the variable is unset or empty. */
const char* fer_environment_variable(const char* name);

#endif
