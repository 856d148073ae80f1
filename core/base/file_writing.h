/* Writing files so that no reader ever sees half of one. */
#ifndef FERRULE_CORE_BASE_FILE_WRITING_H_
#define FERRULE_CORE_BASE_FILE_WRITING_H_

#include "core/base/text.h"

/* Creates a folder, with any missing ones above it. */
FER_MUST_CHECK fer_status fer_folder_create(const char* path);

/* Replaces the file at `path` by the pieces, in one step. A failure leaves the old file. */
FER_MUST_CHECK fer_status fer_file_replace(const char* path, const fer_string* pieces,
                                           size_t count);

#endif
