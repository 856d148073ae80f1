#include "core/formats/data_file.h"

#include <string.h>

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

static fer_status find_data_file(const fer_source* source, fer_string location, char* out_path) {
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

fer_status fer_map_data_file(const fer_source* source, fer_string location, fer_document* document,
                             fer_mapping** out_mapping) {
  fer_files* files = &document->files;
  fer_arena* arena = &document->module->arena;
  if (source->data_file != NULL) {
    *out_mapping = fer_retain(source->data_file);
  } else {
    char path[FER_PATH_CAPACITY];
    FER_TRY(find_data_file(source, location, path));
    FER_TRY(fer_arena_grow(arena, files->data_count, sizeof(char*), (void*)&files->data_paths));
    FER_TRY(
        fer_arena_copy_text(arena, path, strlen(path), &files->data_paths[files->data_count++]));
    FER_TRY(fer_mapping_of_path(arena->pool, path, out_mapping));
  }
  files->size += (*out_mapping)->size;
  return FER_OK;
}

fer_status fer_refuse_lfs_pointer(fer_string bytes) {
  static const char start[] = "version https://git-lfs.";
  if (bytes.size >= sizeof(start) - 1 && memcmp(bytes.bytes, start, sizeof(start) - 1) == 0) {
    return fer_fail(FER_INVALID_MODEL,
                    "this is a Git LFS pointer, not the file that it stands for; fetch the file "
                    "with `git lfs install && git lfs pull` in its repository");
  }
  return FER_OK;
}

fer_status fer_tensor_of_bytes(fer_pool* pool, fer_mapping* mapping, const char* bytes,
                               const fer_type* type, fer_tensor** out_tensor) {
  const size_t size = fer_dtype_bytes(type->dtype, fer_shape_count(&type->shape));
  if (mapping == NULL || size <= FER_SMALL_CONSTANT) {
    FER_TRY(fer_tensor_new(pool, FER_FOR_WEIGHTS, type->dtype, &type->shape, out_tensor));
    memcpy((*out_tensor)->data, bytes, size);
    return FER_OK;
  }
  FER_TRY(fer_tensor_new_over(pool, FER_FOR_WEIGHTS, type->dtype, &type->shape, NULL, (void*)bytes,
                              out_tensor));
  fer_tensor* tensor = *out_tensor;
  tensor->read_only = true;
  tensor->mapped = mapping->from_file;
  tensor->release = fer_release;
  tensor->owner = fer_retain(mapping);
  return FER_OK;
}
