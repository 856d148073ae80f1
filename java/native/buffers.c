/* Java's arrays and direct buffers. The Java side has checked every range that comes here. */
#include <string.h>

#include "java/native/glue.h"

/* No allocator is taken: its callbacks could enter Java while the array is pinned. */
static jlong tensor_from_array(JNIEnv* env, jclass type, jint dtype, jlongArray shape, jarray array,
                               jlong size) {
  (void)type;
  glue_array dimensions = {0};
  if (!glue_hold(env, shape, GLUE_LONGS, &dimensions)) {
    return 0;
  }
  fer_tensor* tensor = NULL;
  void* elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  if (elements != NULL) {
    const fer_status status = fer_tensor_create_from(
        NULL, dtype, dimensions.items, dimensions.count, elements, (uint64_t)size, &tensor);
    (*env)->ReleasePrimitiveArrayCritical(env, array, elements, JNI_ABORT);
    glue_check(env, status);
  }
  glue_let_go(env, &dimensions);
  return glue_address(tensor);
}

static jlong tensor_wrap(JNIEnv* env, jclass type, jint dtype, jlongArray shape, jobject owner,
                         jlong address, jlong size, jboolean read_only) {
  (void)type;
  glue_array dimensions = {0};
  fer_tensor* tensor = NULL;
  const jobject kept = glue_keep(env, owner);
  const bool wrapped =
      kept != NULL && glue_hold(env, shape, GLUE_LONGS, &dimensions) &&
      glue_check(env, fer_tensor_wrap(NULL, dtype, dimensions.items, dimensions.count, NULL,
                                      glue_pointer(address), (uint64_t)size, 0, read_only,
                                      glue_release_reference, kept, &tensor));
  glue_let_go(env, &dimensions);
  if (!wrapped) {
    (*env)->DeleteGlobalRef(env, kept);
  }
  return glue_address(tensor);
}

static jlong model_at(JNIEnv* env, jclass type, jobject owner, jlong address, jlong size,
                      jlong options) {
  (void)type;
  fer_model* model = NULL;
  if (owner == NULL) {
    glue_check(env, fer_model_load_bytes(glue_pointer(address), (uint64_t)size,
                                         glue_pointer(options), &model));
    return glue_address(model);
  }
  const jobject kept = glue_keep(env, owner);
  if (kept != NULL && !glue_check(env, fer_model_wrap_bytes(glue_pointer(address), (uint64_t)size,
                                                            glue_release_reference, kept,
                                                            glue_pointer(options), &model))) {
    (*env)->DeleteGlobalRef(env, kept);
  }
  return glue_address(model);
}

static jlong address_of(JNIEnv* env, jclass type, jobject buffer) {
  (void)type;
  return glue_address((*env)->GetDirectBufferAddress(env, buffer));
}

static jobject buffer_at(JNIEnv* env, jclass type, jlong address, jint size) {
  (void)type;
  return (*env)->NewDirectByteBuffer(env, glue_pointer(address), size);
}

static void copy(JNIEnv* env, jclass type, jlong to, jlong from, jlong size) {
  (void)env;
  (void)type;
  if (size != 0) {
    memcpy(glue_pointer(to), glue_pointer(from), (size_t)size);
  }
}

static void copy_to_array(JNIEnv* env, jclass type, jarray array, jlong from, jlong size) {
  (void)type;
  void* elements = size != 0 ? (*env)->GetPrimitiveArrayCritical(env, array, NULL) : NULL;
  if (elements != NULL) {
    memcpy(elements, glue_pointer(from), (size_t)size);
    (*env)->ReleasePrimitiveArrayCritical(env, array, elements, 0);
  }
}

static void copy_from_array(JNIEnv* env, jclass type, jlong to, jbyteArray array, jint size) {
  (void)type;
  (*env)->GetByteArrayRegion(env, array, 0, size, glue_pointer(to));
}

bool glue_add_buffers(JNIEnv* env) {
  static const JNINativeMethod methods[] = {
      {"tensorFromArray", "(I[JLjava/lang/Object;J)J", tensor_from_array},
      {"tensorWrap", "(I[JLjava/lang/Object;JJZ)J", tensor_wrap},
      {"modelAt", "(Ljava/lang/Object;JJJ)J", model_at},
      {"addressOf", "(Ljava/nio/Buffer;)J", address_of},
      {"bufferAt", "(JI)Ljava/nio/ByteBuffer;", buffer_at},
      {"copy", "(JJJ)V", copy},
      {"copyToArray", "(Ljava/lang/Object;JJ)V", copy_to_array},
      {"copyFromArray", "(J[BI)V", copy_from_array},
  };
  return glue_register(env, GLUE_PACKAGE "Glue", methods, GLUE_COUNT(methods));
}
