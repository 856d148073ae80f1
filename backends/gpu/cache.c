#include "backends/gpu/cache.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/file_writing.h"

enum { NAME_ROOM = 64 };

/* A file is this header and then the contents. */
typedef struct header {
  fer_gpu_cache_key key;
  fer_gpu_cache_key checksum;
} header;

static void mix(fer_gpu_cache_key* key, uint64_t word) {
  static const uint64_t multipliers[] = {0x9e3779b97f4a7c15U, 0xc2b2ae3d27d4eb4fU};
  for (size_t lane = 0; lane < FER_COUNT_OF(multipliers); lane++) {
    const uint64_t product = (key->words[lane] + word + 1) * multipliers[lane];
    key->words[lane] = product ^ (product >> (29 + lane));
  }
}

void fer_gpu_cache_key_add(fer_gpu_cache_key* key, const void* bytes, size_t size) {
  mix(key, size);
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char*)bytes + done, size - done < sizeof word ? size - done : sizeof word);
    mix(key, word);
  }
}

static header header_of(const fer_gpu_cache_key* key, fer_string contents) {
  header result = {.key = *key};
  fer_gpu_cache_key_add(&result.checksum, contents.bytes, contents.size);
  return result;
}

static bool name_entry(const char* folder, const fer_gpu_cache_key* key, char* out_path) {
  if (folder == NULL || *folder == '\0' || strlen(folder) + NAME_ROOM > FER_PATH_CAPACITY) {
    return false;
  }
  *out_path = '\0';
  fer_text_append(out_path, FER_PATH_CAPACITY, "%s/%016" PRIx64 "%016" PRIx64 ".pipeline", folder,
                  key->words[0], key->words[1]);
  return true;
}

fer_mapping* fer_gpu_cache_read(fer_pool* pool, const char* folder, const fer_gpu_cache_key* key,
                                fer_string* out_contents) {
  *out_contents = (fer_string){0};
  char path[FER_PATH_CAPACITY];
  fer_mapping* file = NULL;
  if (!name_entry(folder, key, path) || fer_mapping_of_path(pool, path, &file) != FER_OK) {
    return NULL;
  }
  if (file->size > sizeof(header)) {
    const fer_string contents = {file->bytes + sizeof(header), file->size - sizeof(header)};
    const header expected = header_of(key, contents);
    if (memcmp(file->bytes, &expected, sizeof expected) == 0) {
      *out_contents = contents;
      return file;
    }
  }
  fer_release(file);
  return NULL;
}

void fer_gpu_cache_write(const char* folder, const fer_gpu_cache_key* key, fer_string contents) {
  char path[FER_PATH_CAPACITY];
  if (name_entry(folder, key, path) && fer_folder_create(folder) == FER_OK) {
    const header start = header_of(key, contents);
    const fer_string pieces[] = {{(const char*)&start, sizeof start}, contents};
    const fer_status ignored = fer_file_replace(path, pieces, FER_COUNT_OF(pieces));
    (void)ignored;
  }
}
