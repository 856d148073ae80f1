/* The functions that take callbacks. Each context is a global reference, which is handed to a
 * static method of dev.ferrule.Callbacks. Those turn what is thrown into the thread's failure. */
#include <stdarg.h>

#include "ferrule_vulkan.h"
#include "java/native/glue.h"

static jclass callbacks;
static jmethodID on_allocate;
static jmethodID on_free;
static jmethodID on_read;
static jmethodID on_done;
static jmethodID on_lock;
static jmethodID on_shape;
static jmethodID on_create;
static jmethodID on_run;

/* Only a virtual machine that is out of memory or stack lets an exception get this far. */
static bool discard_exception(JNIEnv* env) {
  const bool thrown = (*env)->ExceptionCheck(env);
  if (thrown) {
    (*env)->ExceptionClear(env);
  }
  return thrown;
}

static fer_status fail_to_call(void) {
  return fer_error_raise(FER_OUT_OF_MEMORY, "the Java virtual machine could not run a callback");
}

/* Calls a method that returns a long. Gives false if it could not be run. */
static bool call_java(jlong* out_result, jmethodID method, ...) {
  JNIEnv* env = glue_current_env();
  if (env == NULL) {
    return false;
  }
  va_list arguments;
  va_start(arguments, method);
  *out_result = (*env)->CallStaticLongMethodV(env, callbacks, method, arguments);
  va_end(arguments);
  return !discard_exception(env);
}

static void* allocate_in_java(void* context, uint64_t size, uint64_t alignment) {
  jlong address = 0;
  const bool called = call_java(&address, on_allocate, context, (jlong)size, (jlong)alignment);
  return called ? glue_pointer(address) : NULL;
}

static void free_in_java(void* context, void* memory, uint64_t size) {
  jlong unused = 0;
  call_java(&unused, on_free, context, glue_address(memory), (jlong)size);
}

static void finish_in_java(void* context) {
  jlong unused = 0;
  call_java(&unused, on_done, context);
  glue_release_reference(context);
}

static void lock_in_java(void* lock) {
  jlong unused = 0;
  call_java(&unused, on_lock, lock, JNI_TRUE);
}

static void unlock_in_java(void* lock) {
  jlong unused = 0;
  call_java(&unused, on_lock, lock, JNI_FALSE);
}

static fer_status read_in_java(void* context, const char* location, uint64_t offset, void* buffer,
                               uint64_t size) {
  JNIEnv* env = glue_current_env();
  const jobject name = env != NULL ? glue_give_string(env, location) : NULL;
  if (env == NULL || discard_exception(env)) {
    return fail_to_call();
  }
  jlong status = 0;
  const bool called =
      call_java(&status, on_read, context, name, (jlong)offset, glue_address(buffer), (jlong)size);
  (*env)->DeleteLocalRef(env, name);
  return called ? (fer_status)status : fail_to_call();
}

static fer_status take_step(jmethodID step, void* object, fer_op_call* call) {
  jlong status = 0;
  return call_java(&status, step, object, glue_address(call)) ? (fer_status)status : fail_to_call();
}

static fer_status shape_in_java(void* context, fer_op_call* call) {
  return take_step(on_shape, context, call);
}

static fer_status run_in_java(void* state, fer_op_call* call) {
  return take_step(on_run, state, call);
}

static fer_status create_in_java(void* context, fer_op_call* call, void** out_state) {
  JNIEnv* env = glue_current_env();
  if (env == NULL) {
    return fail_to_call();
  }
  const jobject node =
      (*env)->CallStaticObjectMethod(env, callbacks, on_create, context, glue_address(call));
  if (discard_exception(env)) {
    return fail_to_call();
  }
  if (node == NULL) {
    return FER_OPERATOR_FAILED;
  }
  *out_state = glue_keep(env, node);
  (*env)->DeleteLocalRef(env, node);
  return discard_exception(env) ? fail_to_call() : FER_OK;
}

/* A call that fails has not taken the reference. */
static void check_taken(JNIEnv* env, jobject kept, fer_status status) {
  if (!glue_check(env, status)) {
    (*env)->DeleteGlobalRef(env, kept);
  }
}

static jlong create_allocator(JNIEnv* env, jclass type, jobject source, jlong limit) {
  (void)type;
  fer_allocator* allocator = NULL;
  const jobject kept = glue_keep(env, source);
  if (kept != NULL) {
    check_taken(env, kept,
                fer_allocator_create_custom(allocate_in_java, free_in_java, glue_release_reference,
                                            kept, (uint64_t)limit, &allocator));
  }
  return glue_address(allocator);
}

static void set_data_reader(JNIEnv* env, jclass type, jlong options, jobject reader) {
  (void)type;
  const jobject kept = glue_keep(env, reader);
  if (kept != NULL) {
    check_taken(env, kept,
                fer_options_set_data_reader(glue_pointer(options), read_in_java,
                                            glue_release_reference, kept));
  }
}

static void submit(JNIEnv* env, jclass type, jlong run, jobject done) {
  (void)type;
  const jobject kept = glue_keep(env, done);
  if (kept != NULL) {
    check_taken(env, kept, fer_run_submit_with_callback(glue_pointer(run), finish_in_java, kept));
  }
}

static void add_operator(JNIEnv* env, jclass type, jlong registry, jbyteArray domain,
                         jbyteArray name, jboolean dynamic, jobject implementation) {
  (void)type;
  glue_array held_domain = {0};
  glue_array held_name = {0};
  const bool held = glue_hold(env, domain, GLUE_BYTES, &held_domain) &&
                    glue_hold(env, name, GLUE_BYTES, &held_name);
  const jobject kept = held ? glue_keep(env, implementation) : NULL;
  if (kept != NULL) {
    check_taken(
        env, kept,
        fer_registry_add_operator(glue_pointer(registry), held_domain.items, held_name.items,
                                  dynamic, shape_in_java, create_in_java, NULL, run_in_java,
                                  glue_release_reference, glue_release_reference, kept));
  }
  glue_let_go(env, &held_name);
  glue_let_go(env, &held_domain);
}

static jlong adopt_vulkan_device(JNIEnv* env, jclass type, jlong entry, jlong instance,
                                 jlong physical_device, jlong logical_device, jint queue_family,
                                 jlong queue, jbyteArray enabled, jobject lock) {
  (void)type;
  fer_device* device = NULL;
  glue_array held = {0};
  const jobject kept = glue_hold(env, enabled, GLUE_BYTES, &held) ? glue_keep(env, lock) : NULL;
  if (kept != NULL) {
    check_taken(env, kept,
                fer_vulkan_adopt_device((PFN_vkGetInstanceProcAddr)glue_pointer(entry),
                                        glue_pointer(instance), glue_pointer(physical_device),
                                        glue_pointer(logical_device), queue_family,
                                        glue_pointer(queue), NULL, held.items, lock_in_java,
                                        unlock_in_java, glue_release_reference, kept, &device));
  }
  glue_let_go(env, &held);
  return glue_address(device);
}

static jint raise_failure(JNIEnv* env, jclass type, jint status, jbyteArray message) {
  (void)type;
  glue_array held = {0};
  if (glue_hold(env, message, GLUE_BYTES, &held)) {
    status = fer_error_raise(status, held.items);
  }
  glue_let_go(env, &held);
  return status;
}

#define OBJECT "Ljava/lang/Object;"

bool glue_add_callbacks(JNIEnv* env) {
  static const JNINativeMethod methods[] = {
      {"createAllocator", "(" OBJECT "J)J", create_allocator},
      {"setDataReader", "(J" OBJECT ")V", set_data_reader},
      {"submit", "(J" OBJECT ")V", submit},
      {"addOperator", "(J[B[BZ" OBJECT ")V", add_operator},
      {"adoptVulkanDevice", "(JJJJIJ[B" OBJECT ")J", adopt_vulkan_device},
      {"raise", "(I[B)I", raise_failure},
  };
  return glue_find_class(env, GLUE_PACKAGE "Callbacks", &callbacks) &&
         glue_find_static(env, callbacks, "onAllocate", "(" OBJECT "JJ)J", &on_allocate) &&
         glue_find_static(env, callbacks, "onFree", "(" OBJECT "JJ)J", &on_free) &&
         glue_find_static(env, callbacks, "onRead", "(" OBJECT "[BJJJ)J", &on_read) &&
         glue_find_static(env, callbacks, "onDone", "(" OBJECT ")J", &on_done) &&
         glue_find_static(env, callbacks, "onLock", "(" OBJECT "Z)J", &on_lock) &&
         glue_find_static(env, callbacks, "onShape", "(" OBJECT "J)J", &on_shape) &&
         glue_find_static(env, callbacks, "onCreate", "(" OBJECT "J)" OBJECT, &on_create) &&
         glue_find_static(env, callbacks, "onRun", "(" OBJECT "J)J", &on_run) &&
         glue_register(env, GLUE_PACKAGE "Glue", methods, GLUE_COUNT(methods));
}
