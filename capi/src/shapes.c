/* Sets of input shapes. */
#include <string.h>

#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/options.h"

static void destroy_shapes(void* self) {
  fer_shapes* shapes = self;
  fer_arena_clear(&shapes->arena);
  fer_free(shapes);
}

fer_status fer_api_shapes_create(fer_shapes** out_shapes) {
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  FER_TRY(fer_allocate(pool, sizeof(**out_shapes), FER_FOR_GRAPH, (void*)out_shapes));
  fer_object_init(&(*out_shapes)->object, destroy_shapes);
  (*out_shapes)->arena = fer_arena_make(pool, FER_FOR_GRAPH);
  return FER_OK;
}

fer_status fer_api_shapes_set(fer_shapes* shapes, const char* input, const int64_t* shape,
                              uint64_t shape_count) {
  fer_input_shape_entry entry = {0};
  if (fer_entry_read_shape(shape, shape_count, &entry.shape) != FER_OK) {
    return fer_fail_within(FER_INVALID_ARGUMENT, "input \"%s\"", input);
  }
  for (size_t i = 0; i < shapes->count; i++) {
    if (fer_text_equal(shapes->entries[i].input, input)) {
      shapes->entries[i].shape = entry.shape;
      return FER_OK;
    }
  }
  FER_TRY(fer_arena_copy_text(&shapes->arena, input, strlen(input), &entry.input));
  FER_TRY(fer_arena_grow(&shapes->arena, shapes->count, sizeof(entry), (void*)&shapes->entries));
  shapes->entries[shapes->count++] = entry;
  return FER_OK;
}
