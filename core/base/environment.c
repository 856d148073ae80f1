#include "core/base/environment.h"

#include <stdlib.h>

const char* fer_environment_variable(const char* name) {
  const char* value = getenv(name);
  return value != NULL && value[0] != '\0' ? value : NULL;
}
