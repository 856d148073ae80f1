/* Loading into a virtual machine, and reaching it from Ferrule's own threads. */
#include <pthread.h>

#include "java/native/glue.h"

static JavaVM* machine;
/* Set on the threads that were attached here. */
static pthread_key_t attached;

static void detach(void* unused) {
  (void)unused;
  (*machine)->DetachCurrentThread(machine);
}

JNIEnv* glue_current_env(void) {
  JNIEnv* env = NULL;
  if ((*machine)->GetEnv(machine, (void*)&env, JNI_VERSION_1_6) == JNI_OK) {
    return env;
  }
  JavaVMAttachArgs arguments = {.version = JNI_VERSION_1_6, .name = "ferrule"};
  if ((*machine)->AttachCurrentThreadAsDaemon(machine, (void*)&env, &arguments) != JNI_OK) {
    return NULL;
  }
  if (pthread_setspecific(attached, env) != 0) {
    detach(NULL);
    return NULL;
  }
  return env;
}

void glue_release_reference(void* reference) {
  JNIEnv* env = glue_current_env();
  if (env != NULL) {
    (*env)->DeleteGlobalRef(env, reference);
  }
}

bool glue_find_class(JNIEnv* env, const char* name, jclass* out_type) {
  const jclass type = (*env)->FindClass(env, name);
  if (type == NULL) {
    return false;
  }
  *out_type = (*env)->NewGlobalRef(env, type);
  (*env)->DeleteLocalRef(env, type);
  return *out_type != NULL;
}

bool glue_find_constructor(JNIEnv* env, const char* name, const char* signature,
                           glue_class* out_class) {
  if (!glue_find_class(env, name, &out_class->type)) {
    return false;
  }
  out_class->constructor = (*env)->GetMethodID(env, out_class->type, "<init>", signature);
  return out_class->constructor != NULL;
}

bool glue_find_static(JNIEnv* env, jclass type, const char* name, const char* signature,
                      jmethodID* out_method) {
  *out_method = (*env)->GetStaticMethodID(env, type, name, signature);
  return *out_method != NULL;
}

bool glue_register(JNIEnv* env, const char* name, const JNINativeMethod* methods, int count) {
  const jclass type = (*env)->FindClass(env, name);
  return type != NULL && (*env)->RegisterNatives(env, type, methods, count) == JNI_OK;
}

JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void* reserved) {
  (void)reserved;
  machine = vm;
  JNIEnv* env = glue_current_env();
  const bool loaded = env != NULL && pthread_key_create(&attached, detach) == 0 &&
                      glue_prepare_conversions(env) && glue_add_generated(env) &&
                      glue_add_buffers(env) && glue_add_callbacks(env);
  return loaded ? JNI_VERSION_1_6 : JNI_ERR;
}
