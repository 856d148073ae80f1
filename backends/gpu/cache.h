/* What drivers compiled, kept between processes: one file for each entry, under a checksum.
 *
 * Nothing here fails. An entry that is missing, damaged or another's is a miss, and one that cannot
 * be written is dropped. Threads and processes may share a folder. */
#ifndef FERRULE_BACKENDS_GPU_CACHE_H_
#define FERRULE_BACKENDS_GPU_CACHE_H_

#include "core/base/file.h"
#include "core/base/text.h"

/* A digest of all that an entry depends on: the code, its options, the device and its driver. Start
 * from zeros. */
typedef struct fer_gpu_cache_key {
  uint64_t words[2];
} fer_gpu_cache_key;

void fer_gpu_cache_key_add(fer_gpu_cache_key* key, const void* bytes, size_t size);

/* `folder` may be NULL. On a hit, returns a mapping to release, which holds `*out_contents`; these
 * are aligned to 16 bytes. A miss returns NULL and empty contents. */
fer_mapping* fer_gpu_cache_read(fer_pool* pool, const char* folder, const fer_gpu_cache_key* key,
                                fer_string* out_contents);

void fer_gpu_cache_write(const char* folder, const fer_gpu_cache_key* key, fer_string contents);

#endif
