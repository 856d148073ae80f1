/* Read-only bytes that live outside a pool: mapped files, and memory that a caller lends. */
#ifndef FERRULE_CORE_BASE_FILE_H_
#define FERRULE_CORE_BASE_FILE_H_

#include "core/base/pool.h"

enum { FER_PATH_CAPACITY = 4096 };

/* Records why the last system call on a file failed. */
fer_status fer_fail_with_errno(void);

/* Gives the absolute path without links, in FER_PATH_CAPACITY bytes. */
FER_MUST_CHECK fer_status fer_resolve_path(const char* path, char* out_path);

/* Counted. A mapped file counts towards its pool's `mapped` statistic while this lives. */
typedef struct fer_mapping {
  fer_object object;
  const char* bytes; /* never NULL */
  size_t size;
  bool from_file;

  fer_pool* pool;
  size_t lead; /* bytes mapped before `bytes`, from the start of their page */
  void (*release)(void* owner);
  void* owner;
} fer_mapping;

/* Maps a whole regular file, following symbolic links. */
FER_MUST_CHECK fer_status fer_mapping_of_path(fer_pool* pool, const char* path,
                                              fer_mapping** out_mapping);

/* Maps `size` bytes from `offset`, or all the rest if `size` is 0. The descriptor's position does
 * not move, and it may be closed afterwards. */
FER_MUST_CHECK fer_status fer_mapping_of_descriptor(fer_pool* pool, int descriptor, uint64_t offset,
                                                    uint64_t size, fer_mapping** out_mapping);

/* Calls `release(owner)` exactly once: with the last reference, or at once if this call fails. */
FER_MUST_CHECK fer_status fer_mapping_of_memory(fer_pool* pool, const void* bytes, size_t size,
                                                void (*release)(void* owner), void* owner,
                                                fer_mapping** out_mapping);

/* Takes the whole pages inside a range out of the resident set; they come back when next read.
 * The range must lie in a mapped file, as a `mapped` tensor does: other memory would be zeroed. */
void fer_drop_mapped_pages(const void* bytes, size_t size);

/* A second descriptor of the same thing, which is closed on exec. */
FER_MUST_CHECK fer_status fer_descriptor_duplicate(int descriptor, int* out_duplicate);

/* A negative one is ignored. */
void fer_descriptor_close(int descriptor);

#endif
