#include "core/formats/data_file.h"

#include <string.h>

#include "core/base/file.h"

/* With its last slash. */
static size_t folder_length(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash != NULL ? (size_t)(slash + 1 - path) : 0;
}

/* Gives the real path, with a slash at its end. */
static fer_status find_folder(const fer_source* source, char* out_folder) {
  char given[FER_PATH_CAPACITY] = "";
  if (source->data_folder != NULL) {
    fer_text_append(given, sizeof given, "%s", source->data_folder);
  } else if (source->kind == FER_SOURCE_PATH) {
    fer_text_append(given, sizeof given, "%.*s", (int)folder_length(source->path), source->path);
  } else {
    return fer_fail(FER_INVALID_MODEL,
                    "the model was not loaded from a path, so it has no folder; give the folder "
                    "that holds this file, or a reader for external data");
  }
  FER_TRY(fer_resolve_path(given[0] != '\0' ? given : ".", out_folder));
  if (!fer_text_equal(out_folder, "/")) {
    fer_text_append(out_folder, FER_PATH_CAPACITY, "/");
  }
  return FER_OK;
}

/* A hub cache has links in <repository>/snapshots/..., to the files in <repository>/blobs. */
static bool is_blob_of(const char* folder, const char* path) {
  static const char blobs[] = "/blobs/";
  static const char snapshots[] = "/snapshots/";
  if (folder_length(path) < strlen(blobs)) {
    return false;
  }
  const size_t repository = folder_length(path) - strlen(blobs);
  return strncmp(path + repository, blobs, strlen(blobs)) == 0 &&
         strncmp(folder, path, repository) == 0 &&
         strncmp(folder + repository, snapshots, strlen(snapshots)) == 0;
}

/* `folder` ends in a slash. */
static bool is_within(const char* folder, const char* path) {
  const size_t length = strlen(folder) - 1;
  return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static bool is_beside_model(const fer_source* source, const char* path) {
  char model[FER_PATH_CAPACITY];
  return source->kind == FER_SOURCE_PATH && fer_resolve_path(source->path, model) == FER_OK &&
         folder_length(model) == folder_length(path) &&
         strncmp(model, path, folder_length(path)) == 0;
}

fer_status fer_find_data_file(const fer_source* source, fer_string location, char* out_path) {
  char folder[FER_PATH_CAPACITY];
  char named[2 * FER_PATH_CAPACITY] = "";
  FER_TRY(find_folder(source, folder));
  fer_text_append(named, sizeof named, "%s%.*s", folder, (int)location.size, location.bytes);
  FER_TRY(fer_resolve_path(named, out_path));
  if (is_within(folder, out_path) || is_blob_of(folder, out_path) ||
      is_beside_model(source, out_path)) {
    return FER_OK;
  }
  return fer_fail(FER_INVALID_MODEL,
                  "a symbolic link leads out of the model's folder, to \"%s\"; if you trust it, "
                  "copy the file into the folder, or give a reader for external data",
                  out_path);
}
