#include "core/base/file_writing.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/platform.h"

enum { SUFFIX_ROOM = 48 };

static fer_status copy_path(const char* path, char* out_copy) {
  const size_t size = strlen(path) + 1;
  if (size + SUFFIX_ROOM > FER_PATH_CAPACITY) {
    return fer_fail(FER_FILE_FAILED, "the path \"%.200s...\" is too long", path);
  }
  memcpy(out_copy, path, size);
  return FER_OK;
}

fer_status fer_folder_create(const char* path) {
  char partial[FER_PATH_CAPACITY];
  FER_TRY(copy_path(path, partial));
  for (char* slash = strchr(partial, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(partial, 0777); /* any trouble shows at the last step */
    *slash = '/';
  }
  if (mkdir(path, 0777) != 0 && errno != EEXIST) {
    const fer_status status = fer_fail_with_errno();
    return fer_fail_within(status, "cannot create \"%s\"", path);
  }
  return FER_OK;
}

static fer_status write_pieces(int descriptor, const fer_string* pieces, size_t count) {
  for (const fer_string* piece = pieces; piece < pieces + count; piece++) {
    size_t done = 0;
    while (done < piece->size) {
      const ssize_t written = write(descriptor, piece->bytes + done, piece->size - done);
      if (written < 0 && errno != EINTR) {
        return fer_fail_with_errno();
      }
      done += written > 0 ? (size_t)written : 0;
    }
  }
  return FER_OK;
}

static fer_status write_and_rename(const char* draft, const char* path, const fer_string* pieces,
                                   size_t count) {
  const int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    return fer_fail_with_errno();
  }
  fer_status status = write_pieces(descriptor, pieces, count);
  if (close(descriptor) != 0 && status == FER_OK) {
    status = fer_fail_with_errno();
  }
  if (status == FER_OK && rename(draft, path) != 0) {
    status = fer_fail_with_errno();
  }
  if (status != FER_OK) {
    unlink(draft);
  }
  return status;
}

fer_status fer_file_replace(const char* path, const fer_string* pieces, size_t count) {
  char draft[FER_PATH_CAPACITY];
  FER_TRY(copy_path(path, draft));
  fer_text_append(draft, sizeof draft, ".%ld-%" PRIx64 ".new", (long)getpid(), (uint64_t)fer_now());
  const fer_status status = write_and_rename(draft, path, pieces, count);
  return status == FER_OK ? FER_OK : fer_fail_within(status, "cannot write \"%s\"", path);
}
