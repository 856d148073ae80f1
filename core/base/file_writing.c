#define _GNU_SOURCE
#include "core/base/file_writing.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/checked.h"
#include "core/base/platform.h"

enum { SUFFIX_ROOM = 48, LONGEST_WRITE = 4 << 20 };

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

bool fer_path_exists(const char* path) {
  struct stat file;
  return lstat(path, &file) == 0;
}

void fer_file_remove(const char* path) { unlink(path); }

static fer_status fail_to_write(fer_draft* draft) {
  draft->status = fer_fail_with_errno();
  return fer_fail_within(draft->status, "cannot write \"%s\"", draft->path);
}

/* A hidden name in the folder of `path`. Its length does not depend on the file's own. */
static void name_beside(const char* path, const char* suffix, char* out_name) {
  const char* slash = strrchr(path, '/');
  out_name[0] = '\0';
  fer_text_append(out_name, FER_PATH_CAPACITY, "%.*s.ferrule-%ld-%" PRIx64 ".%s",
                  slash != NULL ? (int)(slash + 1 - path) : 0, path, (long)getpid(),
                  (uint64_t)fer_now(), suffix);
}

/* Negative where the system or the file system has no such files. */
static int open_nameless(const char* path) {
#ifdef O_TMPFILE
  const char* slash = strrchr(path, '/');
  char folder[FER_PATH_CAPACITY] = "";
  fer_text_append(folder, sizeof folder, "%.*s.", slash != NULL ? (int)(slash + 1 - path) : 0,
                  path);
  if (access("/proc/self/fd", X_OK) == 0) {
    return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  }
#endif
  (void)path;
  return -1;
}

fer_status fer_draft_open(fer_draft* draft, const char* path) {
  *draft = (fer_draft){0};
  FER_TRY(copy_path(path, draft->path));
  struct stat old;
  const bool replaces = stat(path, &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    return fer_fail(FER_FILE_FAILED, "cannot write \"%s\": it is %s", path,
                    S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  }
  draft->descriptor = open_nameless(path);
  if (draft->descriptor < 0) {
    name_beside(path, "new", draft->name);
    draft->descriptor = open(draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (draft->descriptor < 0) {
    return fail_to_write(draft);
  }
  draft->is_open = true;
  if (replaces) {
    (void)fchmod(draft->descriptor, old.st_mode & 0777); /* some file systems have no modes */
  }
  return FER_OK;
}

static void write_all(fer_draft* draft, const char* bytes, size_t size) {
  while (size > 0 && draft->status == FER_OK) {
    const ssize_t written =
        write(draft->descriptor, bytes, size < LONGEST_WRITE ? size : LONGEST_WRITE);
    if (written < 0 && errno != EINTR) {
      fail_to_write(draft);
    } else if (draft->watch != NULL && written > FER_DRAFT_BUFFER) {
      draft->status = draft->watch(draft->watch_context);
    }
    bytes += fer_max(written, 0);
    size -= (size_t)fer_max(written, 0);
  }
}

fer_status fer_draft_flush(fer_draft* draft) {
  write_all(draft, draft->buffer, draft->buffered);
  draft->buffered = 0;
  return draft->status;
}

void fer_draft_append(fer_draft* draft, const void* bytes, size_t size) {
  const bool fits = size <= FER_DRAFT_BUFFER - draft->buffered;
  if (size == 0 || (!fits && fer_draft_flush(draft) != FER_OK)) {
    return;
  }
  if (size > FER_DRAFT_BUFFER) {
    write_all(draft, bytes, size);
  } else {
    memcpy(draft->buffer + draft->buffered, bytes, size);
    draft->buffered += size;
  }
  draft->size += size;
}

void fer_draft_align(fer_draft* draft, size_t alignment) {
  static const char zeros[FER_DRAFT_BUFFER];
  fer_draft_append(draft, zeros, (alignment - (draft->size % alignment)) % alignment);
}

fer_status fer_draft_map(fer_draft* draft, fer_pool* pool, uint64_t offset,
                         fer_mapping** out_mapping) {
  FER_TRY(fer_draft_flush(draft));
  return fer_mapping_of_descriptor(pool, draft->descriptor, offset, 0, out_mapping);
}

/* Only a file with a name can replace another. */
static fer_status give_name(fer_draft* draft) {
  if (draft->name[0] != '\0') {
    return FER_OK;
  }
  fer_text link = {""};
  fer_text_append(link.chars, sizeof link.chars, "/proc/self/fd/%d", draft->descriptor);
  name_beside(draft->path, "new", draft->name);
  return linkat(AT_FDCWD, link.chars, AT_FDCWD, draft->name, AT_SYMLINK_FOLLOW) == 0
             ? FER_OK
             : fail_to_write(draft);
}

static fer_status move_into_place(fer_draft* draft) {
  if (rename(draft->name, draft->path) != 0) {
    return fail_to_write(draft);
  }
  draft->name[0] = '\0';
  return FER_OK;
}

static fer_status move_all_into_place(fer_draft* const* drafts, size_t count) {
  if (count == 1) {
    return move_into_place(drafts[0]);
  }
  const char* path = drafts[0]->path;
  char old[FER_PATH_CAPACITY];
  name_beside(path, "old", old);
  const bool replaces = fer_path_exists(path);
  if (replaces && link(path, old) != 0 && rename(path, old) != 0) {
    return fail_to_write(drafts[0]);
  }
  fer_status status = move_into_place(drafts[0]);
  if (status == FER_OK) {
    status = move_all_into_place(drafts + 1, count - 1);
  }
  if (status != FER_OK && !replaces) {
    unlink(path);
  } else if (status == FER_OK || rename(old, path) == 0) {
    unlink(old);
  }
  return status;
}

fer_status fer_drafts_publish(fer_draft* const* drafts, size_t count) {
  for (size_t index = 0; index < count; index++) {
    FER_TRY(fer_draft_flush(drafts[index]));
    if (fsync(drafts[index]->descriptor) != 0 && errno != EINVAL) {
      return fail_to_write(drafts[index]);
    }
  }
  for (size_t index = 0; index < count; index++) {
    FER_TRY(give_name(drafts[index]));
  }
  return move_all_into_place(drafts, count);
}

void fer_draft_close(fer_draft* draft) {
  if (!draft->is_open) {
    return;
  }
  close(draft->descriptor);
  if (draft->name[0] != '\0') {
    unlink(draft->name);
  }
  draft->is_open = false;
}

fer_status fer_file_replace(const char* path, const fer_string* pieces, size_t count) {
  fer_draft draft;
  FER_TRY(fer_draft_open(&draft, path));
  for (size_t index = 0; index < count; index++) {
    fer_draft_append(&draft, pieces[index].bytes, pieces[index].size);
  }
  const fer_status status = fer_drafts_publish((fer_draft*[]){&draft}, 1);
  fer_draft_close(&draft);
  return status;
}
