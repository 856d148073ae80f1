/* Shared libraries that are opened at run time. */
#ifndef FERRULE_CORE_BASE_LIBRARY_H_
#define FERRULE_CORE_BASE_LIBRARY_H_

#include "core/base/status.h"

/* Loads the library file at `path`, never one from the system's search path, and stores the address
 * of its function `name` in the function pointer at `out_pointer`. On success the library stays
 * loaded for good, since nothing tells when the last of its code has returned. */
FER_MUST_CHECK fer_status fer_library_load_function(const char* path, const char* name,
                                                    void* out_pointer);

/* The same for the first of `files` that the system's search finds. The list ends with NULL. */
FER_MUST_CHECK fer_status fer_library_find_function(const char* const* files, const char* name,
                                                    void* out_pointer);

#endif
