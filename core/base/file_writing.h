/* Writing files so that no reader ever sees half of one. */
#ifndef FERRULE_CORE_BASE_FILE_WRITING_H
#define FERRULE_CORE_BASE_FILE_WRITING_H

#include "core/base/file.h"
#include "core/base/text.h"

/* Creates a folder, with any missing ones above it. */
FER_MUST_CHECK fer_status fer_folder_create(const char* path);

/* Replaces the file at `path` by the pieces, in one step. A failure leaves the old file. */
FER_MUST_CHECK fer_status fer_file_replace(const char* path, const fer_string* pieces,
                                           size_t count);

bool fer_path_exists(const char* path);

/* A file that cannot be removed stays. */
void fer_file_remove(const char* path);

enum { FER_DRAFT_BUFFER = 4096 };

/* A file that is being written, and is to become `path`. Where the system allows, it has no name
 * until it is finished, so that a killed process leaves nothing behind. All zeros is a closed one.
 * The first failure is kept in `status`, and later appends do nothing. */
typedef struct fer_draft {
  bool is_open;
  int descriptor;
  fer_status status;
  uint64_t size;
  size_t buffered;

  /* Optional. It is called after every few megabytes, and its failure becomes the draft's. */
  fer_status (*watch)(void* context);
  void* watch_context;

  char path[FER_PATH_CAPACITY];
  char name[FER_PATH_CAPACITY]; /* empty while it has none */
  char buffer[FER_DRAFT_BUFFER];
} fer_draft;

/* Fails if `path` is something other than a regular file. It takes that file's permissions. */
FER_MUST_CHECK fer_status fer_draft_open(fer_draft* draft, const char* path);

void fer_draft_append(fer_draft* draft, const void* bytes, size_t size);

/* Appends zeros, up to a multiple of `alignment`, which is at most FER_DRAFT_BUFFER. */
void fer_draft_align(fer_draft* draft, size_t alignment);

/* Hands all that was appended to the system, and gives the draft's status. */
FER_MUST_CHECK fer_status fer_draft_flush(fer_draft* draft);

/* Maps what was appended from `offset` on. */
FER_MUST_CHECK fer_status fer_draft_map(fer_draft* draft, fer_pool* pool, uint64_t offset,
                                        fer_mapping** out_mapping);

/* Gives each draft its path, in order, once all are safely on the disk. A failure leaves the old
 * files. Until the last is in place, what the others replace is kept under another name. */
FER_MUST_CHECK fer_status fer_drafts_publish(fer_draft* const* drafts, size_t count);

/* Discards the draft unless it was published. */
void fer_draft_close(fer_draft* draft);

#endif
