/* The module has no files. The host reads models, and hands over their bytes. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-unused-parameters)
#pragma clang diagnostic ignored "-Wunused-parameter"

static int refuse(void) {
  errno = ENOSYS;
  return -1;
}

int open(const char* path, int flags, ...) { return refuse(); }
int close(int descriptor) { return refuse(); }
int fstat(int descriptor, struct stat* out_file) { return refuse(); }
int munmap(void* memory, size_t size) { return refuse(); }
int madvise(void* memory, size_t size, int advice) { return refuse(); }

void* mmap(void* address, size_t size, int access, int flags, int descriptor, off_t offset) {
  refuse();
  return MAP_FAILED;
}

char* realpath(const char* restrict path, char* restrict out_path) {
  refuse();
  return NULL;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-unused-parameters)
