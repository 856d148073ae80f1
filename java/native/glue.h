/* What the generated JNI glue and the hand-written part share. A helper that fails leaves a Java
 * exception pending. Those that make an object do nothing while one is, so calls can be chained. */
#ifndef FERRULE_JAVA_NATIVE_GLUE_H_
#define FERRULE_JAVA_NATIVE_GLUE_H_

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ferrule.h"

#define GLUE_PACKAGE "dev/ferrule/"
#define GLUE_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline jlong glue_address(const void* pointer) { return (jlong)(uintptr_t)pointer; }

static inline void* glue_pointer(jlong address) { return (void*)(uintptr_t)address; }

/* Start-up */

typedef struct glue_class {
  jclass type;
  jmethodID constructor;
} glue_class;

/* Gives a global reference. */
bool glue_find_class(JNIEnv* env, const char* name, jclass* out_type);
bool glue_find_constructor(JNIEnv* env, const char* name, const char* signature,
                           glue_class* out_class);
bool glue_find_static(JNIEnv* env, jclass type, const char* name, const char* signature,
                      jmethodID* out_method);
bool glue_register(JNIEnv* env, const char* name, const JNINativeMethod* methods, int count);

bool glue_prepare_conversions(JNIEnv* env);
bool glue_add_generated(JNIEnv* env);
bool glue_add_buffers(JNIEnv* env);
bool glue_add_callbacks(JNIEnv* env);

/* Threads */

/* Attaches one of Ferrule's threads to the virtual machine, until it ends. NULL if that fails. */
JNIEnv* glue_current_env(void);

/* A fer_release_callback for a global reference. */
void glue_release_reference(void* reference);

/* A global reference, or NULL with an exception pending. */
jobject glue_keep(JNIEnv* env, jobject object);

/* Arguments */

typedef enum glue_element { GLUE_BYTES, GLUE_LONGS, GLUE_DOUBLES } glue_element;

/* The elements of a Java array, for the length of a call. A null array has NULL items. */
typedef struct glue_array {
  jarray array;
  glue_element element;
  void* items;
  uint64_t count;
} glue_array;

bool glue_hold(JNIEnv* env, jarray array, glue_element element, glue_array* out_held);
void glue_let_go(JNIEnv* env, const glue_array* held);

/* Results */

/* Throws the exception that stands for this thread's failure, unless `status` is FER_OK. */
bool glue_check(JNIEnv* env, fer_status status);

jobject glue_new(JNIEnv* env, const glue_class* type, ...);
jobject glue_give_bytes(JNIEnv* env, const void* bytes, uint64_t size);
jobject glue_give_string(JNIEnv* env, const char* text);
jobject glue_give_int64_array(JNIEnv* env, const int64_t* items, uint64_t count);
jobject glue_give_string_array(JNIEnv* env, const char* const* items, uint64_t count);
jobject glue_give_shortage_info(JNIEnv* env, const fer_shortage_info* record);

#endif
