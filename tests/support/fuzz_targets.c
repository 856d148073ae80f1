#include "tests/support/fuzz_targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/platform.h"
#include "core/base/table.h"
#include "tests/support/check.h"
#include "tests/support/sample_inputs.h"

/* The limit and the watch stop models that are legal but huge or endless. */
enum { MEMORY_LIMIT = 4 << 20 };

static int32_t always_stop(void* context) {
  (void)context;
  return 1;
}

static void run_and_read(fer_run* run, fer_model* model) {
  if (fer_run_execute(run) == FER_OK) {
    volatile uint64_t hash = hash_outputs(run, model);
    (void)hash;
  }
}

static void estimate(fer_session* session, fer_model* model) {
  fer_shapes* shapes = NULL;
  fer_estimate_info info = {.struct_size = sizeof info};
  CHECK_EQUAL(sample_shapes(model, &shapes) == FER_OUT_OF_MEMORY, false);
  fer_session_estimate(session, shapes, &info);
  fer_shapes_release(shapes);
}

static void run_session(fer_session* session, fer_model* model, fer_allocator* allocator,
                        uint64_t seed) {
  fer_run* run = NULL;
  if (fer_run_create(session, &run) != FER_OK) {
    return;
  }
  fer_run_set_watch(run, always_stop, NULL);
  fer_run_set_profiling(run, seed % 4 == 0);
  if (bind_sample_inputs(run, model, allocator, 0) == FER_OK) {
    run_and_read(run, model);
  }
  if (bind_sample_inputs(run, model, allocator, seed) == FER_OK &&
      bind_default_inputs(run, model) == FER_OK) {
    run_and_read(run, model);
  }
  fer_run_release(run);
}

static void read_placement(fer_session* session) {
  fer_placement_info info = {.struct_size = sizeof info};
  for (uint64_t index = 0; fer_session_get_placement(session, index, &info) == FER_OK; index++) {
    CHECK(strlen(info.node) + strlen(info.op) + strlen(info.kernel) + strlen(info.reason) > 0);
  }
}

typedef struct trial {
  fer_allocator* allocator;
  fer_options* options;
  fer_model* model; /* NULL if it was refused */
} trial;

static trial begin_empty_trial(void) {
  trial made = {0};
  CHECK_EQUAL(fer_allocator_create(NULL, MEMORY_LIMIT, &made.allocator), FER_OK);
  CHECK_EQUAL(fer_options_create(&made.options), FER_OK);
  CHECK_EQUAL(fer_options_add_allocator(made.options, made.allocator), FER_OK);
  CHECK_EQUAL(fer_options_set_threads(made.options, 1), FER_OK);
  return made;
}

static trial begin_trial(fer_string model_bytes) {
  trial made = begin_empty_trial();
  fer_model_wrap_bytes(model_bytes.bytes, model_bytes.size, NULL, NULL, made.options, &made.model);
  return made;
}

static void end_trial(const trial* made) {
  fer_model_release(made->model);
  fer_options_release(made->options);
  fer_allocator_stats stats = {.struct_size = sizeof stats};
  CHECK_EQUAL(fer_allocator_get_stats(made->allocator, &stats), FER_OK);
  CHECK_EQUAL(stats.in_use, 0);
  CHECK(stats.peak <= MEMORY_LIMIT);
  fer_allocator_release(made->allocator);
}

void fuzz_load(fer_string model_bytes) {
  const trial made = begin_trial(model_bytes);
  fer_session* session = NULL;
  fer_report* report = NULL;
  if (made.model != NULL && fer_session_create(made.model, made.options, &session) == FER_OK) {
    read_placement(session);
  } else if (made.model != NULL) {
    fer_model_check(made.model, made.options, &report);
  }
  fer_report_release(report);
  fer_session_release(session);
  end_trial(&made);
}

static void run_and_end_trial(const trial made, fer_string model_bytes) {
  for (int optimize = 1; made.model != NULL && optimize >= 0; optimize--) {
    fer_session* session = NULL;
    fer_options_set_optimize(made.options, optimize);
    if (fer_session_create(made.model, made.options, &session) != FER_OK) {
      break;
    }
    if (optimize) {
      estimate(session, made.model);
    }
    run_session(session, made.model, made.allocator, fer_hash(model_bytes.bytes, model_bytes.size));
    fer_session_release(session);
  }
  end_trial(&made);
}

void fuzz_run(fer_string model_bytes) { run_and_end_trial(begin_trial(model_bytes), model_bytes); }

/* Zeros are a tag for float32, and valid weights, of any size. */
static fer_status read_zeros(void* context, const char* location, uint64_t offset, void* buffer,
                             uint64_t size) {
  (void)context;
  (void)location;
  (void)offset;
  memset(buffer, 0, (size_t)size);
  return FER_OK;
}

void fuzz_ncnn(fer_string model_bytes) {
  trial made = begin_empty_trial();
  const char* end = model_bytes.size > 0 ? memchr(model_bytes.bytes, 0, model_bytes.size) : NULL;
  if (end != NULL) {
    const size_t size = (size_t)(end - model_bytes.bytes);
    fer_model_load_ncnn(model_bytes.bytes, size, end + 1, model_bytes.size - size - 1, made.options,
                        &made.model);
  } else {
    CHECK_EQUAL(fer_options_set_data_reader(made.options, read_zeros, NULL, NULL), FER_OK);
    fer_model_load_bytes(model_bytes.bytes, model_bytes.size, made.options, &made.model);
  }
  run_and_end_trial(made, model_bytes);
}

fer_string read_archive(const char* name) {
  static char room[2 << 20];
  static size_t used;
  char path[4096] = "";
  fer_text_append(path, sizeof path, "%s/tests/fuzz/%s", FER_SOURCE_DIR, name);
  FILE* file = fopen(path, "rb");
  CHECK(file != NULL);
  const fer_string archive = {room + used, fread(room + used, 1, sizeof room - used, file)};
  CHECK(feof(file));
  fclose(file);
  used += archive.size;
  return archive;
}
