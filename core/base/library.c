#include "core/base/library.h"

#include <dlfcn.h>
#include <string.h>

#include "core/base/text.h"

enum { MAX_PATH_SIZE = 4096 };

fer_status fer_library_load_function(const char* path, const char* name, void* out_pointer) {
  char file[MAX_PATH_SIZE] = "";
  if (strlen(path) + sizeof("./") > sizeof(file)) {
    return fer_fail(FER_FILE_FAILED, "cannot load \"%.200s...\": the path is too long", path);
  }
  fer_text_append(file, sizeof(file), "%s%s", strchr(path, '/') == NULL ? "./" : "", path);
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) {
    return fer_fail(FER_FILE_FAILED, "cannot load \"%s\": %s", path, dlerror());
  }
  void* function = dlsym(library, name);
  if (function == NULL) {
    dlclose(library);
    return fer_fail(FER_INVALID_ARGUMENT, "\"%s\" does not export a function %s", path, name);
  }
  memcpy(out_pointer, (const void*)&function, sizeof(function));
  return FER_OK;
}
