/* Finds the files that a model names, and keeps it from naming any other. */
#ifndef FERRULE_CORE_FORMATS_DATA_FILE_H_
#define FERRULE_CORE_FORMATS_DATA_FILE_H_

#include "core/formats/source.h"

/* Gives the real path of `location`, which is relative to the source's folder, in FER_PATH_CAPACITY
 * bytes. Fails if a symbolic link leads to a file that does not belong with the model. */
FER_MUST_CHECK fer_status fer_find_data_file(const fer_source* source, fer_string location,
                                             char* out_path);

#endif
