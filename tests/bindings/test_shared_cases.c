/* Runs the cases that every binding shares. make_cases.py describes them. */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ferrule.h"
#include "tests/support/check.h"

enum { MAX_RANK = 8, MAX_ELEMENTS = 1024, MAX_LINE = 1 << 15 };

/* One line of a case. The words point into it. */
typedef struct listed_tensor {
  bool is_input;
  const char* name;
  fer_dtype dtype;
  uint64_t rank;
  int64_t shape[MAX_RANK];
  uint64_t count;
  const char* words[MAX_ELEMENTS];
} listed_tensor;

static const char* next_word(char** rest) {
  const char* word = strsep(rest, " \n");
  CHECK(word != NULL);
  return word;
}

static void read_line(char* line, listed_tensor* listed) {
  listed->is_input = strcmp(next_word(&line), "input") == 0;
  listed->name = next_word(&line);
  const char* dtype = next_word(&line);
  listed->dtype = FER_DTYPE_FLOAT32;
  while (strcmp(fer_dtype_get_name(listed->dtype), dtype) != 0) {
    CHECK(++listed->dtype <= FER_DTYPE_BOOL);
  }
  listed->rank = strtoull(next_word(&line), NULL, 10);
  CHECK(listed->rank <= MAX_RANK);
  listed->count = 1;
  for (uint64_t axis = 0; axis < listed->rank; axis++) {
    listed->shape[axis] = strtoll(next_word(&line), NULL, 10);
    listed->count *= (uint64_t)listed->shape[axis];
  }
  CHECK(listed->count <= MAX_ELEMENTS);
  for (uint64_t index = 0; index < listed->count; index++) {
    listed->words[index] = next_word(&line);
  }
}

static fer_tensor* make_strings(const listed_tensor* listed) {
  char text[MAX_LINE];
  int64_t offsets[MAX_ELEMENTS + 1] = {0};
  for (uint64_t index = 0; index < listed->count; index++) {
    offsets[index + 1] = stpcpy(text + offsets[index], listed->words[index]) - text;
  }
  fer_tensor* tensor = NULL;
  CHECK_EQUAL(
      fer_tensor_create_strings(NULL, listed->shape, listed->rank, offsets, listed->count + 1, text,
                                (uint64_t)offsets[listed->count], &tensor),
      FER_OK);
  return tensor;
}

/* An integer of any width is the first bytes of an int64_t, on a little-endian machine. */
static fer_tensor* make_numbers(const listed_tensor* listed) {
  char data[MAX_ELEMENTS * sizeof(int64_t)];
  const size_t size = (size_t)fer_dtype_get_bits(listed->dtype) / 8;
  for (uint64_t index = 0; index < listed->count; index++) {
    const float real = strtof(listed->words[index], NULL);
    const int64_t whole = strtoll(listed->words[index], NULL, 10);
    const bool is_real = listed->dtype == FER_DTYPE_FLOAT32;
    memcpy(data + (index * size), is_real ? (const void*)&real : (const void*)&whole, size);
  }
  fer_tensor* tensor = NULL;
  CHECK_EQUAL(fer_tensor_create_from(NULL, listed->dtype, listed->shape, listed->rank, data,
                                     listed->count * size, &tensor),
              FER_OK);
  return tensor;
}

static void check_element(fer_tensor* tensor, const listed_tensor* listed, uint64_t index) {
  const char* word = listed->words[index];
  if (listed->dtype == FER_DTYPE_STRING) {
    const void* text = NULL;
    uint64_t size = 0;
    CHECK_EQUAL(fer_tensor_get_string(tensor, index, &text, &size), FER_OK);
    CHECK(size == strlen(word) && memcmp(text, word, size) == 0);
    return;
  }
  void* data = NULL;
  CHECK_EQUAL(fer_tensor_map(tensor, false, &data), FER_OK);
  if (listed->dtype == FER_DTYPE_FLOAT32) {
    const double expected = strtod(word, NULL);
    CHECK_NEAR(((const float*)data)[index], expected, 1e-4 * (1 + fabs(expected)));
  } else {
    const size_t size = (size_t)fer_dtype_get_bits(listed->dtype) / 8;
    const int64_t expected = strtoll(word, NULL, 10);
    CHECK(memcmp((const char*)data + (index * size), &expected, size) == 0);
  }
  CHECK_EQUAL(fer_tensor_unmap(tensor), FER_OK);
}

static void bind_input(fer_model* model, fer_run* run, const listed_tensor* listed) {
  uint64_t index = 0;
  CHECK_EQUAL(fer_model_find_input(model, listed->name, &index), FER_OK);
  fer_tensor* tensor =
      listed->dtype == FER_DTYPE_STRING ? make_strings(listed) : make_numbers(listed);
  CHECK_EQUAL(fer_run_bind_input(run, index, tensor), FER_OK);
  fer_tensor_release(tensor);
}

static void check_output(fer_model* model, fer_run* run, const listed_tensor* listed) {
  uint64_t output = 0;
  fer_tensor* tensor = NULL;
  fer_tensor_info info = {.struct_size = sizeof info};
  CHECK_EQUAL(fer_model_find_output(model, listed->name, &output), FER_OK);
  CHECK_EQUAL(fer_run_execute(run), FER_OK);
  CHECK_EQUAL(fer_run_get_output(run, output, &tensor), FER_OK);
  CHECK_EQUAL(fer_tensor_get_info(tensor, &info), FER_OK);
  CHECK_EQUAL(info.dtype, listed->dtype);
  CHECK_EQUAL(info.shape_count, listed->rank);
  CHECK(memcmp(info.shape, listed->shape, listed->rank * sizeof(int64_t)) == 0);
  for (uint64_t index = 0; index < listed->count; index++) {
    check_element(tensor, listed, index);
  }
  fer_tensor_release(tensor);
}

static void check_case(const char* model_path) {
  static char line[MAX_LINE];
  static listed_tensor listed;
  fer_model* model = NULL;
  fer_session* session = NULL;
  fer_run* run = NULL;
  CHECK_EQUAL(fer_model_load_file(model_path, NULL, &model), FER_OK);
  CHECK_EQUAL(fer_session_create(model, NULL, &session), FER_OK);
  CHECK_EQUAL(fer_run_create(session, &run), FER_OK);

  const int stem_length = (int)(strlen(model_path) - strlen(".onnx"));
  CHECK(snprintf(line, sizeof line, "%.*s.txt", stem_length, model_path) < MAX_LINE);
  FILE* file = fopen(line, "r");
  CHECK(file != NULL);
  while (!feof(file) && !ferror(file) && fgets(line, sizeof line, file) != NULL) {
    read_line(line, &listed);
    (listed.is_input ? bind_input : check_output)(model, run, &listed);
  }
  CHECK_EQUAL(fclose(file), 0);
  fer_run_release(run);
  fer_session_release(session);
  fer_model_release(model);
}

static void c_gives_the_shared_answers(void) {
  glob_t models;
  CHECK_EQUAL(glob(FER_SOURCE_DIR "/tests/bindings/cases/*.onnx", 0, NULL, &models), 0);
  for (size_t index = 0; index < models.gl_pathc; index++) {
    check_case(models.gl_pathv[index]);
  }
  globfree(&models);
}

int main(void) {
  RUN(c_gives_the_shared_answers);
  return 0;
}
