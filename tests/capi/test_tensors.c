/* Tensors and values, through ferrule.h alone. */
#include <stddef.h>
#include <string.h>

#include "ferrule.h"
#include "tests/support/check.h"

static const int64_t two_by_three[] = {2, 3};
static float numbers[] = {0, 1, 2, 3, 4, 5};

static void count_release(void* context) { ++*(int*)context; }

static fer_status wrap_numbers(const int64_t* strides, uint64_t offset, int* releases,
                               fer_tensor** out_tensor) {
  return fer_tensor_wrap(NULL, FER_DTYPE_FLOAT32, two_by_three, 2, strides, numbers,
                         sizeof(numbers), offset, 1, count_release, releases, out_tensor);
}

static void strides_are_read_as_what_they_show(void) {
  int releases = 0;
  fer_tensor* reversed = NULL;
  fer_tensor* copy = NULL;
  CHECK_EQUAL(wrap_numbers((int64_t[]){-3, -1}, 5 * sizeof(float), &releases, &reversed), FER_OK);
  CHECK_EQUAL(fer_tensor_clone(reversed, NULL, &copy), FER_OK);
  void* data = NULL;
  CHECK_EQUAL(fer_tensor_map(copy, 1, &data), FER_OK);
  for (int i = 0; i < 6; i++) {
    CHECK_NEAR(((float*)data)[i], 5 - i, 0);
  }
  CHECK_EQUAL(fer_tensor_unmap(copy), FER_OK);

  CHECK_EQUAL(fer_tensor_map(reversed, 1, &data), FER_INVALID_ARGUMENT);
  fer_copy_route route = FER_COPY_STAGED;
  CHECK_EQUAL(fer_tensor_copy(copy, reversed, &route), FER_INVALID_ARGUMENT);
  CHECK_CONTAINS(fer_error_get_message(), "read-only");
  fer_tensor_retain(reversed);
  fer_tensor_release(reversed);
  CHECK_EQUAL(releases, 0);
  fer_tensor_release(reversed);
  CHECK_EQUAL(releases, 1);
  fer_tensor_release(copy);
}

static void elements_outside_the_memory_are_refused_and_nothing_is_taken(void) {
  static const int64_t strides[][2] = {{4, 1}, {-3, 1}, {INT64_MAX, 1}, {INT64_MIN, INT64_MIN}};
  int releases = 0;
  fer_tensor* tensor = NULL;
  for (size_t i = 0; i < sizeof(strides) / sizeof(strides[0]); i++) {
    CHECK_EQUAL(wrap_numbers(strides[i], 0, &releases, &tensor), FER_INVALID_ARGUMENT);
    CHECK_CONTAINS(fer_error_get_message(), "within the 24 bytes");
  }
  CHECK_EQUAL(wrap_numbers(NULL, 4, &releases, &tensor), FER_INVALID_ARGUMENT);
  CHECK_EQUAL(wrap_numbers(NULL, UINT64_MAX, &releases, &tensor), FER_INVALID_ARGUMENT);
  CHECK(tensor == NULL);
  CHECK_EQUAL(releases, 0);
}

static void impossible_types_and_shapes_are_refused(void) {
  const int64_t many[17] = {0};
  fer_tensor* tensor = NULL;
  CHECK_EQUAL(fer_tensor_create(NULL, 99, two_by_three, 2, &tensor), FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_tensor_create(NULL, FER_DTYPE_INT8, many, 17, &tensor), FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_tensor_create(NULL, FER_DTYPE_INT8, (int64_t[]){-1}, 1, &tensor),
              FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_tensor_create(NULL, FER_DTYPE_INT8, (int64_t[]){INT64_MAX, 4}, 2, &tensor),
              FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_tensor_create_from(NULL, FER_DTYPE_INT4, two_by_three, 2, "ab", 2, &tensor),
              FER_INVALID_ARGUMENT);
  CHECK_CONTAINS(fer_error_get_message(), "int4[2,3] takes 3 bytes, got 2");
}

static void null_arguments_are_named(void) {
  fer_tensor_info info = {.struct_size = sizeof(info)};
  CHECK_EQUAL(fer_tensor_get_info(NULL, &info), FER_INVALID_ARGUMENT);
  CHECK_CONTAINS(fer_error_get_message(), "fer_tensor_get_info: tensor is NULL");
  CHECK_EQUAL(fer_tensor_create(NULL, FER_DTYPE_INT8, two_by_three, 2, NULL), FER_INVALID_ARGUMENT);
  CHECK_CONTAINS(fer_error_get_message(), "out_tensor is NULL");
  fer_tensor_release(NULL);
}

static void a_record_is_filled_only_up_to_its_struct_size(void) {
  fer_tensor* tensor = NULL;
  CHECK_EQUAL(fer_tensor_create(NULL, FER_DTYPE_INT16, two_by_three, 2, &tensor), FER_OK);
  fer_tensor_info info = {.size = 77};
  CHECK_EQUAL(fer_tensor_get_info(tensor, &info), FER_INVALID_ARGUMENT);
  info.struct_size = offsetof(fer_tensor_info, size);
  CHECK_EQUAL(fer_tensor_get_info(tensor, &info), FER_OK);
  CHECK_EQUAL(info.count, 6);
  CHECK_EQUAL(info.size, 77);
  CHECK_EQUAL(info.struct_size, offsetof(fer_tensor_info, size));
  fer_tensor_release(tensor);
}

static void strings_are_offsets_and_bytes(void) {
  const int64_t three[] = {3};
  char text[] = "onethree";
  fer_tensor* tensor = NULL;
  CHECK_EQUAL(
      fer_tensor_create_strings(NULL, three, 1, (int64_t[]){0, 3, 2, 8}, 4, text, 8, &tensor),
      FER_INVALID_ARGUMENT);
  CHECK_EQUAL(
      fer_tensor_create_strings(NULL, three, 1, (int64_t[]){0, 3, 3, 9}, 4, text, 8, &tensor),
      FER_INVALID_ARGUMENT);
  CHECK_EQUAL(
      fer_tensor_create_strings(NULL, three, 1, (int64_t[]){0, 3, 3, 8}, 4, text, 8, &tensor),
      FER_OK);
  memset(text, 0, sizeof(text));
  const void* string = NULL;
  uint64_t size = 0;
  CHECK_EQUAL(fer_tensor_get_string(tensor, 2, &string, &size), FER_OK);
  CHECK(size == 5 && memcmp(string, "three", 5) == 0);
  CHECK_EQUAL(fer_tensor_get_string(tensor, 3, &string, &size), FER_INVALID_ARGUMENT);
  fer_tensor_release(tensor);
}

static void a_sequence_keeps_its_items_and_checks_their_type(void) {
  fer_tensor* tensor = NULL;
  fer_value* item = NULL;
  fer_value* sequence = NULL;
  CHECK_EQUAL(fer_tensor_create(NULL, FER_DTYPE_INT64, two_by_three, 2, &tensor), FER_OK);
  CHECK_EQUAL(fer_value_from_tensor(tensor, &item), FER_OK);
  fer_value* const items[] = {item, item};
  CHECK_EQUAL(
      fer_value_create_sequence(NULL, FER_VALUE_SEQUENCE, FER_DTYPE_BOOL, items, 2, &sequence),
      FER_INVALID_ARGUMENT);
  CHECK_EQUAL(
      fer_value_create_sequence(NULL, FER_VALUE_SEQUENCE, FER_DTYPE_INT64, items, 2, &sequence),
      FER_OK);
  fer_value_release(item);
  fer_tensor_release(tensor);

  CHECK_EQUAL(fer_value_get_tensor(sequence, &tensor), FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_value_get_item(sequence, 2, &item), FER_INVALID_ARGUMENT);
  CHECK_EQUAL(fer_value_get_item(sequence, 1, &item), FER_OK);
  fer_value_release(sequence);
  fer_value_kind kind = FER_VALUE_NOTHING;
  CHECK_EQUAL(fer_value_get_kind(item, &kind), FER_OK);
  CHECK_EQUAL(kind, FER_VALUE_TENSOR);
  fer_value_release(item);
}

int main(void) {
  RUN(strides_are_read_as_what_they_show);
  RUN(elements_outside_the_memory_are_refused_and_nothing_is_taken);
  RUN(impossible_types_and_shapes_are_refused);
  RUN(null_arguments_are_named);
  RUN(a_record_is_filled_only_up_to_its_struct_size);
  RUN(strings_are_offsets_and_bytes);
  RUN(a_sequence_keeps_its_items_and_checks_their_type);
  return 0;
}
