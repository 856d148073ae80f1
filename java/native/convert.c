/* Arguments from Java, and results and failures for it. */
#include <stdarg.h>
#include <string.h>

#include "java/native/glue.h"

static jclass byte_array_class;
static jclass out_of_memory_class;
static jclass failures_class;
static jmethodID make_exception;

bool glue_prepare_conversions(JNIEnv* env) {
  return glue_find_class(env, "[B", &byte_array_class) &&
         glue_find_class(env, "java/lang/OutOfMemoryError", &out_of_memory_class) &&
         glue_find_class(env, GLUE_PACKAGE "Failures", &failures_class) &&
         glue_find_static(env, failures_class, "exceptionFor",
                          "(I[BL" GLUE_PACKAGE "ShortageInfo;)Ljava/lang/Throwable;",
                          &make_exception);
}

static bool is_pending(JNIEnv* env) { return (*env)->ExceptionCheck(env); }

static void throw_out_of_memory(JNIEnv* env, const char* message) {
  if (!is_pending(env)) {
    (*env)->ThrowNew(env, out_of_memory_class, message);
  }
}

jobject glue_keep(JNIEnv* env, jobject object) {
  const jobject kept = (*env)->NewGlobalRef(env, object);
  if (kept == NULL) {
    throw_out_of_memory(env, "no global reference is left");
  }
  return kept;
}

_Static_assert(sizeof(void*) == sizeof(jlong), "an array of longs is passed as one of handles");

static void* get_elements(JNIEnv* env, jarray array, glue_element element) {
  switch (element) {
    case GLUE_BYTES:
      return (*env)->GetByteArrayElements(env, array, NULL);
    case GLUE_DOUBLES:
      return (*env)->GetDoubleArrayElements(env, array, NULL);
    default:
      return (*env)->GetLongArrayElements(env, array, NULL);
  }
}

bool glue_hold(JNIEnv* env, jarray array, glue_element element, glue_array* out_held) {
  if (array == NULL) {
    return true;
  }
  const jsize count = (*env)->GetArrayLength(env, array);
  *out_held = (glue_array){array, element, get_elements(env, array, element), (uint64_t)count};
  if (out_held->items == NULL) {
    throw_out_of_memory(env, "an array could not be passed to Ferrule");
  }
  return out_held->items != NULL;
}

void glue_let_go(JNIEnv* env, const glue_array* held) {
  if (held->items == NULL) {
    return;
  }
  switch (held->element) {
    case GLUE_BYTES:
      (*env)->ReleaseByteArrayElements(env, held->array, held->items, JNI_ABORT);
      break;
    case GLUE_DOUBLES:
      (*env)->ReleaseDoubleArrayElements(env, held->array, held->items, JNI_ABORT);
      break;
    default:
      (*env)->ReleaseLongArrayElements(env, held->array, held->items, JNI_ABORT);
  }
}

bool glue_check(JNIEnv* env, fer_status status) {
  if (status == FER_OK) {
    return true;
  }
  const jobject message = glue_give_string(env, fer_error_get_message());
  fer_shortage_info figures = {.struct_size = sizeof(figures)};
  (void)fer_error_get_shortage(&figures);
  const jobject shortage = glue_give_shortage_info(env, &figures);
  if (is_pending(env)) {
    return false;
  }
  const jobject exception = (*env)->CallStaticObjectMethod(env, failures_class, make_exception,
                                                           status, message, shortage);
  if (!is_pending(env)) {
    (*env)->Throw(env, exception);
  }
  return false;
}

jobject glue_new(JNIEnv* env, const glue_class* type, ...) {
  if (is_pending(env)) {
    return NULL;
  }
  va_list arguments;
  va_start(arguments, type);
  const jobject object = (*env)->NewObjectV(env, type->type, type->constructor, arguments);
  va_end(arguments);
  return object;
}

static bool can_make_array(JNIEnv* env, uint64_t count) {
  if (count > INT32_MAX) {
    throw_out_of_memory(env, "a result is too long for a Java array");
  }
  return !is_pending(env);
}

jobject glue_give_bytes(JNIEnv* env, const void* bytes, uint64_t size) {
  const jobject array = can_make_array(env, size) ? (*env)->NewByteArray(env, (jsize)size) : NULL;
  if (array != NULL && size != 0) {
    (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, bytes);
  }
  return array;
}

jobject glue_give_string(JNIEnv* env, const char* text) {
  return text != NULL ? glue_give_bytes(env, text, strlen(text)) : NULL;
}

jobject glue_give_int64_array(JNIEnv* env, const int64_t* items, uint64_t count) {
  const jobject array = can_make_array(env, count) ? (*env)->NewLongArray(env, (jsize)count) : NULL;
  if (array != NULL && count != 0) {
    (*env)->SetLongArrayRegion(env, array, 0, (jsize)count, (const jlong*)items);
  }
  return array;
}

jobject glue_give_string_array(JNIEnv* env, const char* const* items, uint64_t count) {
  if (!can_make_array(env, count)) {
    return NULL;
  }
  const jobject array = (*env)->NewObjectArray(env, (jsize)count, byte_array_class, NULL);
  for (jsize index = 0; !is_pending(env) && index < (jsize)count; index++) {
    const jobject text = glue_give_string(env, items[index]);
    if (text != NULL) {
      (*env)->SetObjectArrayElement(env, array, index, text);
      (*env)->DeleteLocalRef(env, text);
    }
  }
  return array;
}
