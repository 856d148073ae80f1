#define _FILE_OFFSET_BITS 64

#include "core/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

fer_status fer_fail_with_errno(void) {
  const int code = errno;
  char reason[128] = "unknown error";
  (void)strerror_r(code, reason, sizeof(reason));
  return fer_fail(code == ENOMEM ? FER_OUT_OF_MEMORY : FER_FILE_FAILED, "%s", reason);
}

fer_status fer_resolve_path(const char* path, char* out_path) {
  _Static_assert(FER_PATH_CAPACITY >= PATH_MAX, "realpath() takes that much room for granted");
  if (realpath(path, out_path) != NULL) {
    return FER_OK;
  }
  const fer_status status = fer_fail_with_errno();
  return fer_fail_within(status, "cannot read \"%s\"", path);
}

static void destroy_mapping(void* self) {
  fer_mapping* mapping = self;
  if (mapping->from_file) {
    munmap((void*)(mapping->bytes - mapping->lead), mapping->lead + mapping->size);
    fer_pool_count_mapped(mapping->pool, -(int64_t)mapping->size);
  }
  if (mapping->release != NULL) {
    mapping->release(mapping->owner);
  }
  fer_free(mapping);
}

static fer_status new_empty_mapping(fer_pool* pool, fer_mapping** out_mapping) {
  fer_mapping* mapping = NULL;
  FER_TRY(fer_allocate(pool, sizeof(*mapping), FER_FOR_GRAPH, (void*)&mapping));
  fer_object_init(&mapping->object, destroy_mapping);
  mapping->bytes = "";
  mapping->pool = pool;
  *out_mapping = mapping;
  return FER_OK;
}

/* Checks the range against the file, and turns a size of 0 into the rest of it. */
static fer_status resolve_range(int descriptor, uint64_t offset, uint64_t* size) {
  struct stat file;
  if (fstat(descriptor, &file) != 0) {
    return fer_fail_with_errno();
  }
  if (!S_ISREG(file.st_mode)) {
    return fer_fail(FER_FILE_FAILED, "it is %s",
                    S_ISDIR(file.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  const uint64_t file_size = (uint64_t)file.st_size;
  if (offset > file_size || *size > file_size - offset) {
    return fer_fail(FER_FILE_FAILED,
                    "%" PRIu64 " bytes from offset %" PRIu64 " do not lie within its %" PRIu64
                    " bytes",
                    *size, offset, file_size);
  }
  if (*size == 0) {
    *size = file_size - offset;
  }
  if (*size > SIZE_MAX - page_size()) {
    return fer_fail(FER_FILE_FAILED, "its %" PRIu64 " bytes exceed the address space", *size);
  }
  return FER_OK;
}

static fer_status map_range(fer_pool* pool, int descriptor, uint64_t offset, uint64_t size,
                            fer_mapping** out_mapping) {
  FER_TRY(resolve_range(descriptor, offset, &size));
  fer_mapping* mapping = NULL;
  FER_TRY(new_empty_mapping(pool, &mapping));
  if (size > 0) {
    const size_t lead = offset % page_size();
    const char* pages =
        mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, descriptor, (off_t)(offset - lead));
    if (pages == MAP_FAILED) {
      const fer_status status = fer_fail_with_errno();
      fer_error_current()->shortage =
          (fer_shortage){.requested = size, .purpose = fer_purpose_name(FER_FOR_WEIGHTS)};
      fer_release(mapping);
      return status;
    }
    mapping->bytes = pages + lead;
    mapping->size = size;
    mapping->lead = lead;
    mapping->from_file = true;
    fer_pool_count_mapped(pool, (int64_t)size);
  }
  *out_mapping = mapping;
  return FER_OK;
}

fer_status fer_mapping_of_path(fer_pool* pool, const char* path, fer_mapping** out_mapping) {
  /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  fer_status status = FER_OK;
  if (descriptor < 0) {
    status = fer_fail_with_errno();
  } else {
    status = map_range(pool, descriptor, 0, 0, out_mapping);
    close(descriptor);
  }
  return status == FER_OK ? FER_OK : fer_fail_within(status, "cannot read \"%s\"", path);
}

fer_status fer_mapping_of_descriptor(fer_pool* pool, int descriptor, uint64_t offset, uint64_t size,
                                     fer_mapping** out_mapping) {
  const fer_status status = map_range(pool, descriptor, offset, size, out_mapping);
  return status == FER_OK ? FER_OK
                          : fer_fail_within(status, "cannot read descriptor %d", descriptor);
}

fer_status fer_mapping_of_memory(fer_pool* pool, const void* bytes, size_t size,
                                 void (*release)(void* owner), void* owner,
                                 fer_mapping** out_mapping) {
  fer_mapping* mapping = NULL;
  const fer_status status = new_empty_mapping(pool, &mapping);
  if (status != FER_OK) {
    release(owner);
    return status;
  }
  if (bytes != NULL) {
    mapping->bytes = bytes;
    mapping->size = size;
  }
  mapping->release = release;
  mapping->owner = owner;
  *out_mapping = mapping;
  return FER_OK;
}

void fer_drop_mapped_pages(const void* bytes, size_t size) {
  const size_t page = page_size();
  const size_t skipped = (page - ((uintptr_t)bytes % page)) % page;
  if (size >= skipped + page) {
    madvise((char*)bytes + skipped, (size - skipped) / page * page, MADV_DONTNEED);
  }
}

fer_status fer_descriptor_duplicate(int descriptor, int* out_duplicate) {
  *out_duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (*out_duplicate < 0) {
    const fer_status status = errno == EBADF ? FER_INVALID_ARGUMENT : FER_FILE_FAILED;
    fer_fail_with_errno();
    return fer_fail_within(status, "cannot use descriptor %d", descriptor);
  }
  return FER_OK;
}

void fer_descriptor_close(int descriptor) {
  if (descriptor >= 0) {
    close(descriptor);
  }
}
