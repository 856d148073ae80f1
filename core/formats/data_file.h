/* The files that hold a model's weights. A model cannot name any other. */
#ifndef FERRULE_CORE_FORMATS_DATA_FILE_H_
#define FERRULE_CORE_FORMATS_DATA_FILE_H_

#include "core/base/file.h"
#include "core/formats/source.h"

/* Maps `location`, which is relative to the source's folder, and adds it to the document's files.
 * Fails if a symbolic link leads to a file that does not belong with the model. */
FER_MUST_CHECK fer_status fer_map_data_file(const fer_source* source, fer_string location,
                                            fer_document* document, fer_mapping** out_mapping);

FER_MUST_CHECK fer_status fer_refuse_lfs_pointer(fer_string bytes);

/* A large tensor points into `mapping` and retains it, unless that is NULL. Others are copies. */
FER_MUST_CHECK fer_status fer_tensor_of_bytes(fer_pool* pool, fer_mapping* mapping,
                                              const char* bytes, const fer_type* type,
                                              fer_tensor** out_tensor);

#endif
