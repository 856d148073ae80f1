#include "core/base/library.h"

#include <dlfcn.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/text.h"

static fer_status load_function(const char* file, const char* path, const char* name,
                                void* out_pointer) {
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

fer_status fer_library_load_function(const char* path, const char* name, void* out_pointer) {
  char file[FER_PATH_CAPACITY] = "";
  if (strlen(path) + sizeof("./") > sizeof(file)) {
    return fer_fail(FER_FILE_FAILED, "cannot load \"%.200s...\": the path is too long", path);
  }
  fer_text_append(file, sizeof(file), "%s%s", strchr(path, '/') == NULL ? "./" : "", path);
  return load_function(file, path, name, out_pointer);
}

fer_status fer_library_find_function(const char* const* files, const char* name,
                                     void* out_pointer) {
  for (const char* const* file = files; *file != NULL; file++) {
    if (load_function(*file, *file, name, out_pointer) == FER_OK) {
      return FER_OK;
    }
  }
  /* Once more, for the reason that the usual name gives. */
  return load_function(*files, *files, name, out_pointer);
}
