/* What a reader is given, and what it gives back. */
#ifndef FERRULE_CORE_FORMATS_SOURCE_H_
#define FERRULE_CORE_FORMATS_SOURCE_H_

#include "core/graph/graph.h"

/* Supplies the files that a model names for its external data. */
typedef struct fer_data_reader {
  void* context;
  /* Fills `buffer` with `size` bytes from `offset` of the file `location`. Called while loading. */
  fer_status (*read)(void* context, const char* location, uint64_t offset, void* buffer,
                     uint64_t size);
} fer_data_reader;

typedef enum fer_source_kind {
  FER_SOURCE_PATH,
  FER_SOURCE_BYTES,
  FER_SOURCE_DESCRIPTOR,
} fer_source_kind;

typedef struct fer_source {
  fer_source_kind kind;
  const char* path;

  /* With `release`, the bytes are used in place, and it is called exactly once, when they are no
   * longer needed or loading has failed. Without it they are copied. */
  const void* bytes;
  void (*release)(void* owner);
  void* owner;

  int descriptor; /* stays the caller's, who may close it after loading */
  uint64_t offset;
  uint64_t size; /* of the bytes, or of the descriptor's range, where 0 means "to the end" */

  fer_string weights; /* an ncnn model's .bin, which is copied; its bytes are NULL if not given */

  const char* data_folder;       /* for external data; defaults to the folder of `path` */
  fer_data_reader reader;        /* comes before the folder, if `read` is set */
  struct fer_mapping* data_file; /* if not NULL, it is whichever data file the model names */
} fer_source;

/* Only this many inputs may be hints of unknown rank. */
enum { FER_MAX_UNRANKED_HINTS = 21 };

/* An input or output as the file declares it. */
typedef struct fer_port {
  const char* name;
  fer_type type;                       /* a dimension that is not a number is FER_DIM_UNKNOWN */
  const char* dim_names[FER_MAX_RANK]; /* the file's name for each such one, or NULL */
  fer_tensor* initializer;             /* the default of an optional input, or NULL */

  /* For an ncnn Input, whose shape does not bind a run. If its rank is unknown, it may have 1 to 4
   * axes, and its edge has a guess. */
  bool is_hint;
} fer_port;

typedef struct fer_property {
  const char* key;
  const char* value;
} fer_property;

typedef struct fer_opset {
  const char* domain;
  int version;
} fer_opset;

/* Where a model was read from. The paths are real ones, without links. */
typedef struct fer_files {
  const char* path; /* NULL unless it was loaded from one */
  const char** data_paths;
  size_t data_count;
  uint64_t size; /* of them all, or of the bytes that were given */
} fer_files;

/* A model as read. All of it lives in the module's arena, and no string is NULL unless said. */
typedef struct fer_document {
  /* `main` is sorted and has model-local functions inlined; its nodes are not analysed. Its inputs
   * and outputs are those below, in that order. */
  fer_module* module;
  fer_port* inputs; /* the required ones, then those with an initializer */
  int input_count;
  int required_input_count;
  fer_port* outputs;
  int output_count;

  fer_opset* opsets;
  size_t opset_count;
  fer_property* properties;
  size_t property_count;
  const char* producer;
  const char* producer_version;
  const char* graph_name;
  const char* domain;
  const char* description;
  const char* graph_description; /* or NULL */
  int64_t version;
  int64_t ir_version;
  uint64_t weight_bytes;
  fer_files files;
  const char* skipped_attribute; /* the name of one that the IR cannot hold, or NULL */
  bool lacks_weights;            /* an ncnn .bin does not add up without an unknown layer's */
} fer_document;

#endif
