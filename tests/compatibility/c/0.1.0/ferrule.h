/* Ferrule's C interface.
 *
 * Generated from capi/description by capi/generate.py. Edit the description, not this file. */

#ifndef FERRULE_H_
#define FERRULE_H_

/* clang-format off */

#include <stdint.h>

#if defined(__GNUC__)
#define FER_API __attribute__((visibility("default")))
#else
#define FER_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ==== Basics ================================================================================== */

/* A call that can fail returns a `fer_status`. After a failure its results are NULL or zero, it
 * has taken ownership of nothing, and every handle still works. The library never aborts or
 * prints.
 *
 * Handles are reference-counted. A call that gives one gives a reference, which the caller
 * releases; a call that keeps one retains it. So handles can be released in any order and from
 * any thread, and releasing NULL is harmless. Strings and arrays that a call gives are borrowed,
 * and live as long as the handle that they came from. Text is UTF-8, and a flag is an `int32_t`
 * that is 0 for false.
 *
 * Set the `struct_size` of a struct to its `sizeof` before passing it. Later versions only add
 * fields at the end, and fill no more than that size. */

/* The outcome of a call. `fer_error_get_message` explains any other than `FER_OK`. */
typedef int32_t fer_status;
#define FER_OK 0
/* The call breaks this interface's rules. */
#define FER_INVALID_ARGUMENT 1
/* The model is damaged, or contradicts itself. */
#define FER_INVALID_MODEL 2
/* The model needs something that is not there. See `fer_model_check`. */
#define FER_UNSUPPORTED 3
/* A name, type, shape or value does not fit the model. */
#define FER_INVALID_INPUT 4
/* A limit or the system refused memory. See `fer_error_get_shortage`. */
#define FER_OUT_OF_MEMORY 5
/* A device is missing, or its driver failed. */
#define FER_DEVICE_FAILED 6
/* The run was cancelled. */
#define FER_CANCELLED 7
/* A file could not be opened or read. */
#define FER_FILE_FAILED 8
/* The run is still in flight. */
#define FER_TIMED_OUT 9
/* A custom operator reported a failure of its own. */
#define FER_OPERATOR_FAILED 10

/* The figures behind `FER_OUT_OF_MEMORY`, in bytes. */
typedef struct fer_shortage_info {
  uint64_t struct_size;
  /* What was asked for. */
  uint64_t requested;
  /* The limit that refused it, or 0 if the system did. */
  uint64_t limit;
  /* The least limit known to be needed. */
  uint64_t needed;
  /* What the memory was for. */
  const char* purpose;
} fer_shortage_info;

/* Tells the caller that Ferrule is done with something. Called once, from any thread. */
typedef void (*fer_release_callback)(void* context);

/* Returns the version of the library, such as "1.2.0". */
FER_API const char* fer_get_version(void);

/* Returns the message of this thread's last failure. It lasts until the thread's next call. */
FER_API const char* fer_error_get_message(void);

/* Gives the figures of this thread's last failure; zeros unless that was `FER_OUT_OF_MEMORY`. */
FER_API fer_status fer_error_get_shortage(fer_shortage_info* out_shortage);

/* Makes `message` this thread's last failure and returns `status`, for a callback to return. */
FER_API fer_status fer_error_raise(fer_status status, const char* message);

/* ==== Devices ================================================================================= */

/* A device runs nodes and holds memory. The CPU is always there. */

/* A processor. Thread-safe. */
typedef struct fer_device fer_device;
FER_API void fer_device_retain(fer_device* device);
FER_API void fer_device_release(fer_device* device);

/* What a device is. */
typedef struct fer_device_info {
  uint64_t struct_size;
  /* What `fer_device_open` takes, such as "cpu". */
  const char* name;
  /* The processor's or the driver's own name for it. */
  const char* description;
  /* Words between spaces. */
  const char* features;
  /* Its memory, in bytes. */
  uint64_t memory;
  /* Whether it is a GPU that the CPU emulates. */
  int32_t software;
  /* What Ferrule has copied to it from the host's memory so far. */
  uint64_t bytes_uploaded;
  /* What Ferrule has copied from it to the host's memory so far. */
  uint64_t bytes_downloaded;
} fer_device_info;

/* Opens a device by its kind and an optional number, such as "cpu" or "vulkan:1". "auto" is the
 * first GPU that is not emulated, or else the CPU. Fails with `FER_DEVICE_FAILED`, saying why,
 * if there is no such device. The caller releases `*out_device`. May block. */
FER_API fer_status fer_device_open(const char* name, fer_device** out_device);

/* Counts the devices that can be opened. May block. */
FER_API fer_status fer_device_get_count(uint64_t* out_count);

/* Opens the device at `index`, which is below their count. The first is the CPU. The caller
 * releases `*out_device`. May block. */
FER_API fer_status fer_device_open_at(uint64_t index, fer_device** out_device);

/* Describes a device. */
FER_API fer_status fer_device_get_info(fer_device* device, fer_device_info* out_info);

/* Measures the most that `threads` threads of the CPU reach in a second: float32 operations, and
 * bytes read from main memory. It takes about 0.3 s and 256 MiB. Fails with `FER_UNSUPPORTED`
 * for a GPU. May block. */
FER_API fer_status fer_device_measure_peak(fer_device* device, int32_t threads,
                                           double* out_operations, double* out_bytes);

/* Gives the kinds of device in this build, as words between spaces. Opening one tells why there
 * is no such device. */
FER_API const char* fer_device_get_kinds(void);

/* ==== Allocators ============================================================================== */

/* All memory of a model, a session and their outputs comes from an allocator. It keeps freed
 * blocks for reuse, and its limit covers those too. At the limit it gives up cached blocks, then
 * whatever sessions can rebuild, and only then fails. Sessions may share one. */

/* What memory is used for. */
typedef int32_t fer_memory_purpose;
/* Nodes, kernels and other bookkeeping. */
#define FER_PURPOSE_GRAPH 0
/* Constants that are not mapped from a file. */
#define FER_PURPOSE_WEIGHTS 1
/* Copies of weights in a kernel's layout. They can be rebuilt. */
#define FER_PURPOSE_PACKED_WEIGHTS 2
/* What is kept for each set of input shapes. It can be rebuilt. */
#define FER_PURPOSE_PLANS 3
/* Values between nodes. */
#define FER_PURPOSE_ACTIVATIONS 4
/* Working memory of kernels. */
#define FER_PURPOSE_SCRATCH 5
/* Copies on their way to or from a kernel. */
#define FER_PURPOSE_STAGING 6
/* Outputs, and tensors that the application creates. */
#define FER_PURPOSE_TENSORS 7
/* Memory of a GPU that another API or process can open. */
#define FER_PURPOSE_SHARING 8

/* A pool of one device's memory. Thread-safe, and kept alive by all that it allocated. */
typedef struct fer_allocator fer_allocator;
FER_API void fer_allocator_retain(fer_allocator* allocator);
FER_API void fer_allocator_release(fer_allocator* allocator);

/* An allocator's statistics. Sizes are in bytes. */
typedef struct fer_allocator_stats {
  uint64_t struct_size;
  /* What is allocated now. */
  uint64_t in_use;
  /* What is free, and kept for reuse. */
  uint64_t cached;
  /* The most that was ever in use. */
  uint64_t peak;
  /* The most that `in_use` and `cached` may add up to, or 0 for no limit. */
  uint64_t limit;
  /* Mapped files. The system can drop their pages, so the limit omits them. */
  uint64_t mapped;
  /* How many blocks were taken from the system or the caller's callback. */
  uint64_t allocations;
} fer_allocator_stats;

/* Returns `size` bytes at a multiple of `alignment`, or NULL. Called from any thread, and must
 * not call Ferrule. Memory that is not aligned is freed again, and counts as a refusal. */
typedef void* (*fer_allocate_callback)(void* context, uint64_t size, uint64_t alignment);

/* Takes back a block of the `size` that it was allocated with. Called from any thread. */
typedef void (*fer_free_callback)(void* context, void* memory, uint64_t size);

/* Creates an allocator for `device`, by default the CPU. A `limit` of 0 is no limit. `device`
 * may be NULL. The caller releases `*out_allocator`. */
FER_API fer_status fer_allocator_create(fer_device* device, uint64_t limit,
                                        fer_allocator** out_allocator);

/* Creates an allocator that takes its host memory from the caller. `release` is called once the
 * allocator is gone and every block has been freed. `release` may be NULL. The caller releases
 * `*out_allocator`. */
FER_API fer_status fer_allocator_create_custom(fer_allocate_callback allocate,
                                               fer_free_callback deallocate,
                                               fer_release_callback release, void* context,
                                               uint64_t limit, fer_allocator** out_allocator);

/* Changes the limit at any time, evicting as needed; 0 removes it. If more than `limit` stays in
 * use, fails with `FER_OUT_OF_MEMORY` and keeps the old limit. May block. */
FER_API fer_status fer_allocator_set_limit(fer_allocator* allocator, uint64_t limit);

/* Gives back all cached blocks, and all that its sessions can rebuild and are not using. May
 * block. */
FER_API fer_status fer_allocator_trim(fer_allocator* allocator);

/* Gives the statistics of one moment. */
FER_API fer_status fer_allocator_get_stats(fer_allocator* allocator,
                                           fer_allocator_stats* out_stats);

/* Gives the bytes in use for one purpose, and the most that ever were. */
FER_API fer_status fer_allocator_get_usage(fer_allocator* allocator, fer_memory_purpose purpose,
                                           uint64_t* out_in_use, uint64_t* out_peak);

/* Lowers every peak to what is in use now. */
FER_API fer_status fer_allocator_reset_peak(fer_allocator* allocator);

/* ==== Tensors ================================================================================= */

/* A tensor has at most 16 dimensions. Its elements are in the machine's byte order; those below
 * 8 bits are packed as in ONNX, low bits first. Where a call takes no allocator, the system's
 * memory is used. */

/* An element type. The codes are those of ONNX. */
typedef int32_t fer_dtype;
#define FER_DTYPE_UNKNOWN 0
#define FER_DTYPE_FLOAT32 1
#define FER_DTYPE_UINT8 2
#define FER_DTYPE_INT8 3
#define FER_DTYPE_UINT16 4
#define FER_DTYPE_INT16 5
#define FER_DTYPE_INT32 6
#define FER_DTYPE_INT64 7
#define FER_DTYPE_STRING 8
#define FER_DTYPE_BOOL 9
#define FER_DTYPE_FLOAT16 10
#define FER_DTYPE_FLOAT64 11
#define FER_DTYPE_UINT32 12
#define FER_DTYPE_UINT64 13
#define FER_DTYPE_COMPLEX64 14
#define FER_DTYPE_COMPLEX128 15
#define FER_DTYPE_BFLOAT16 16
#define FER_DTYPE_FLOAT8_E4M3FN 17
#define FER_DTYPE_FLOAT8_E4M3FNUZ 18
#define FER_DTYPE_FLOAT8_E5M2 19
#define FER_DTYPE_FLOAT8_E5M2FNUZ 20
#define FER_DTYPE_UINT4 21
#define FER_DTYPE_INT4 22
#define FER_DTYPE_FLOAT4_E2M1FN 23
#define FER_DTYPE_FLOAT8_E8M0FNU 24
#define FER_DTYPE_UINT2 25
#define FER_DTYPE_INT2 26
#define FER_DTYPE_FLOAT6_E2M3FN 27
#define FER_DTYPE_FLOAT6_E3M2FN 28

/* The way that a copy took. */
typedef int32_t fer_copy_route;
/* Within one device's memory. */
#define FER_COPY_DIRECT 0
/* Between two devices or APIs, without leaving the GPU. */
#define FER_COPY_SHARED 1
/* To, from or through the host's memory. */
#define FER_COPY_STAGED 2

/* An array of elements. Its type, shape and place never change. */
typedef struct fer_tensor fer_tensor;
FER_API void fer_tensor_retain(fer_tensor* tensor);
FER_API void fer_tensor_release(fer_tensor* tensor);

/* What a tensor is. */
typedef struct fer_tensor_info {
  uint64_t struct_size;
  /* The type of its elements. */
  fer_dtype dtype;
  /* Whether writing to it is refused. */
  int32_t read_only;
  /* Its dimensions. Their count is its rank. */
  const int64_t* shape;
  uint64_t shape_count;
  /* The step of each dimension in elements, or NULL for row-major order. */
  const int64_t* strides;
  /* The number of elements. */
  uint64_t count;
  /* The bytes that the elements take without gaps; 0 for strings. */
  uint64_t size;
  /* The name of the device that holds it. */
  const char* device;
} fer_tensor_info;

/* Returns a name such as "float32", or "unknown". */
FER_API const char* fer_dtype_get_name(fer_dtype dtype);

/* Returns the bits in one element; 0 for strings and for an unknown type. */
FER_API int32_t fer_dtype_get_bits(fer_dtype dtype);

/* Creates a row-major tensor of zeros, or of empty strings. `allocator` may be NULL. The caller
 * releases `*out_tensor`. May block. */
FER_API fer_status fer_tensor_create(fer_allocator* allocator, fer_dtype dtype,
                                     const int64_t* shape, uint64_t shape_count,
                                     fer_tensor** out_tensor);

/* Creates a tensor with a copy of `data`, which is exactly its elements in row-major order.
 * `allocator` may be NULL. The caller releases `*out_tensor`. May block. */
FER_API fer_status fer_tensor_create_from(fer_allocator* allocator, fer_dtype dtype,
                                          const int64_t* shape, uint64_t shape_count,
                                          const void* data, uint64_t data_size,
                                          fer_tensor** out_tensor);

/* Creates a tensor of strings, which are copied. String `i` is the bytes of `text` from
 * `offsets[i]` up to `offsets[i + 1]`, so there is one more offset than there are strings.
 * `allocator` may be NULL. The caller releases `*out_tensor`. */
FER_API fer_status fer_tensor_create_strings(fer_allocator* allocator, const int64_t* shape,
                                             uint64_t shape_count, const int64_t* offsets,
                                             uint64_t offsets_count, const void* text,
                                             uint64_t text_size, fer_tensor** out_tensor);

/* Creates a tensor over the caller's host memory, without a copy. The first element lies
 * `offset` bytes into the `size` bytes at `memory`, and every element must lie within them.
 * `strides` are in elements, and may be negative or zero; NULL is row-major order, which packed
 * types need. The memory must stay valid until `release` is called. `allocator` may be NULL.
 * `strides` may be NULL. `release` may be NULL. The caller releases `*out_tensor`. */
FER_API fer_status fer_tensor_wrap(fer_allocator* allocator, fer_dtype dtype, const int64_t* shape,
                                   uint64_t shape_count, const int64_t* strides, void* memory,
                                   uint64_t size, uint64_t offset, int32_t read_only,
                                   fer_release_callback release, void* context,
                                   fer_tensor** out_tensor);

/* Creates a second tensor over the memory of `tensor`, which it keeps alive, and calls `release`
 * at its own end. This ties the life of a GPU buffer that was wrapped to a tensor. Not for
 * strings. `release` may be NULL. The caller releases `*out_view`. */
FER_API fer_status fer_tensor_create_view(fer_tensor* tensor, int32_t read_only,
                                          fer_release_callback release, void* context,
                                          fer_tensor** out_view);

/* Creates a row-major copy of a tensor in the memory of `allocator`. `allocator` may be NULL.
 * The caller releases `*out_copy`. May block. */
FER_API fer_status fer_tensor_clone(fer_tensor* tensor, fer_allocator* allocator,
                                    fer_tensor** out_copy);

/* Copies the elements between two tensors of one type and shape that do not overlap, on any
 * devices, and waits until that is done. May block. */
FER_API fer_status fer_tensor_copy(fer_tensor* source, fer_tensor* destination,
                                   fer_copy_route* out_route);

/* Describes a tensor. */
FER_API fer_status fer_tensor_get_info(fer_tensor* tensor, fer_tensor_info* out_info);

/* Gives the allocator of a tensor on a GPU. Fails for one in the host's memory. The caller
 * releases `*out_allocator`. */
FER_API fer_status fer_tensor_get_allocator(fer_tensor* tensor, fer_allocator** out_allocator);

/* Gives the address of the first element, which is valid until the matching `fer_tensor_unmap`.
 * A tensor in host memory is mapped without a copy, and its address is valid for as long as it
 * lives. Device memory is mapped without a copy where the host can reach it; otherwise the last
 * unmap writes the copy back. A device's tensor must be unmapped before a run or a copy uses it,
 * and calls for it must not overlap. Strings cannot be mapped. May block. */
FER_API fer_status fer_tensor_map(fer_tensor* tensor, int32_t writable, void** out_data);

/* Ends one mapping. May block. */
FER_API fer_status fer_tensor_unmap(fer_tensor* tensor);

/* Gives the string at `index`, in row-major order. It does not end in a NUL. */
FER_API fer_status fer_tensor_get_string(fer_tensor* tensor, uint64_t index, const void** out_text,
                                         uint64_t* out_text_size);

/* ==== Memory by file descriptor =============================================================== */

/* A GPU's memory crosses to another device, API or process as an opaque file descriptor, on one
 * physical GPU and driver. Vulkan exports and imports, and OpenCL imports. The caller orders the
 * two sides' work, by semaphores or by waiting. */

/* Creates a tensor of zeros at the start of an allocation of its own, on a Vulkan device. The
 * caller releases `*out_tensor`. May block. */
FER_API fer_status fer_tensor_create_exportable(fer_allocator* allocator, fer_dtype dtype,
                                                const int64_t* shape, uint64_t shape_count,
                                                fer_tensor** out_tensor);

/* Gives a new descriptor of an exportable tensor's allocation, which the caller closes, and the
 * size of that allocation. The memory lasts while any descriptor or importer has it. */
FER_API fer_status fer_tensor_export(fer_tensor* tensor, int32_t* out_descriptor,
                                     uint64_t* out_size);

/* Creates a row-major tensor from `offset` of an exported allocation of exactly `size` bytes.
 * The descriptor stays the caller's. For Vulkan, the allocation is of the first device-local
 * memory type that takes storage buffers, and is dedicated only if the driver demands it. The
 * caller releases `*out_tensor`. May block. */
FER_API fer_status fer_tensor_import(fer_allocator* allocator, int32_t descriptor, uint64_t size,
                                     uint64_t offset, fer_dtype dtype, const int64_t* shape,
                                     uint64_t shape_count, fer_tensor** out_tensor);

/* ==== Values ================================================================================== */

/* Most models take and give only tensors. Values also cover the sequences, maps and optionals of
 * ONNX. An optional that is not empty is simply its content. */

/* What a value holds. */
typedef int32_t fer_value_kind;
#define FER_VALUE_TENSOR 0
/* A sequence of tensors with one element type. */
#define FER_VALUE_SEQUENCE 1
#define FER_VALUE_MAP 2
/* A sequence of maps. */
#define FER_VALUE_MAP_SEQUENCE 3
/* An empty optional. */
#define FER_VALUE_NOTHING 4

/* Anything that a run takes or gives. What it holds never changes. */
typedef struct fer_value fer_value;
FER_API void fer_value_retain(fer_value* value);
FER_API void fer_value_release(fer_value* value);

/* Gives a tensor as a value. The caller releases `*out_value`. */
FER_API fer_status fer_value_from_tensor(fer_tensor* tensor, fer_value** out_value);

/* Creates a `FER_VALUE_SEQUENCE` of tensors whose elements are of `dtype`, or a
 * `FER_VALUE_MAP_SEQUENCE` of maps whose values are. `allocator` may be NULL. The caller
 * releases `*out_value`. */
FER_API fer_status fer_value_create_sequence(fer_allocator* allocator, fer_value_kind kind,
                                             fer_dtype dtype, fer_value* const* items,
                                             uint64_t items_count, fer_value** out_value);

/* Creates a map from two tensors of rank 1 and of one length. Keys are integers or strings.
 * `allocator` may be NULL. The caller releases `*out_value`. */
FER_API fer_status fer_value_create_map(fer_allocator* allocator, fer_tensor* keys,
                                        fer_tensor* values, fer_value** out_value);

/* Creates an empty optional. `allocator` may be NULL. The caller releases `*out_value`. */
FER_API fer_status fer_value_create_nothing(fer_allocator* allocator, fer_value** out_value);

/* Tells what a value holds. */
FER_API fer_status fer_value_get_kind(fer_value* value, fer_value_kind* out_kind);

/* Gives the tensor of a `FER_VALUE_TENSOR`. The caller releases `*out_tensor`. */
FER_API fer_status fer_value_get_tensor(fer_value* value, fer_tensor** out_tensor);

/* Gives the length of a sequence of either kind. */
FER_API fer_status fer_value_get_item_count(fer_value* value, uint64_t* out_count);

/* Gives one item of a sequence. The caller releases `*out_item`. */
FER_API fer_status fer_value_get_item(fer_value* value, uint64_t index, fer_value** out_item);

/* Gives the keys and the values of a map. The caller releases `*out_keys`. The caller releases
 * `*out_values`. */
FER_API fer_status fer_value_get_map(fer_value* value, fer_tensor** out_keys,
                                     fer_tensor** out_values);

/* ==== Options ================================================================================= */

/* One set of options serves both loading a model and creating its session. Each takes what it
 * needs, so the options can be changed or released afterwards.
 *
 * A pattern is a glob over node names, such as "/encoder/?/attention", or "op:" and a glob over
 * operator types. Rules are tried in the order that they were added, and the first match wins. A
 * rule that matches no node is an error. */

/* The arithmetic that float32 nodes may use. */
typedef int32_t fer_precision_mode;
/* Storage and accumulation in float32. The default. */
#define FER_PRECISION_FP32 0
#define FER_PRECISION_FP16 1
#define FER_PRECISION_BF16 2
/* The quickest that the device has. */
#define FER_PRECISION_FAST 3
/* As FP32, and a model's own float16 and bfloat16 values are held as float32 too. */
#define FER_PRECISION_UPCAST 4

/* Whose kernels compute convolutions and matrix products on the CPU. */
typedef int32_t fer_cpu_kernels;
/* The faster for each class of shapes. The default. */
#define FER_CPU_KERNELS_AUTO 0
/* oneDNN's, for all that it has optimised code for. */
#define FER_CPU_KERNELS_ONEDNN 1
/* Ferrule's own. */
#define FER_CPU_KERNELS_BUILTIN 2

/* A shape for each of some inputs, by name. For one thread at a time. */
typedef struct fer_shapes fer_shapes;
FER_API void fer_shapes_retain(fer_shapes* shapes);
FER_API void fer_shapes_release(fer_shapes* shapes);

/* Settings. Many threads may use them at once while none changes them. */
typedef struct fer_options fer_options;
FER_API void fer_options_retain(fer_options* options);
FER_API void fer_options_release(fer_options* options);

/* Fills `buffer` with `size` bytes from `offset` of the external data file that the model calls
 * `location`. Called on the loading thread. To explain a failure, return `fer_error_raise`. */
typedef fer_status (*fer_read_callback)(void* context, const char* location, uint64_t offset,
                                        void* buffer, uint64_t size);

/* Creates an empty set of shapes. The caller releases `*out_shapes`. */
FER_API fer_status fer_shapes_create(fer_shapes** out_shapes);

/* Sets or replaces the shape of one input. */
FER_API fer_status fer_shapes_set(fer_shapes* shapes, const char* input, const int64_t* shape,
                                  uint64_t shape_count);

/* Creates the default options. The caller releases `*out_options`. */
FER_API fer_status fer_options_create(fer_options** out_options);

/* Sets the device of the nodes that no rule matches. The default is the CPU. */
FER_API fer_status fer_options_set_device(fer_options* options, fer_device* device);

/* Places the nodes that match `pattern` on `device`. */
FER_API fer_status fer_options_add_device_rule(fer_options* options, const char* pattern,
                                               fer_device* device);

/* Places on `device` as many of the nodes that no rule has taken as fit within its limit or its
 * memory, in the order in which they run. The next such device goes on from there, and the
 * session's device takes the rest. */
FER_API fer_status fer_options_add_device_to_fill(fer_options* options, fer_device* device);

/* Sets whether a node that its device cannot run moves to the CPU, as it does by default. */
FER_API fer_status fer_options_set_fallback(fer_options* options, int32_t allowed);

/* Sets the precision of the nodes that no rule matches. */
FER_API fer_status fer_options_set_precision(fer_options* options, fer_precision_mode precision);

/* Sets the precision of the nodes that match `pattern`. */
FER_API fer_status fer_options_add_precision_rule(fer_options* options, const char* pattern,
                                                  fer_precision_mode precision);

/* Chooses the CPU's kernels. Asking for oneDNN's fails in a build without it. */
FER_API fer_status fer_options_set_cpu_kernels(fer_options* options, fer_cpu_kernels kernels);

/* Sets the threads that one run uses. The default, 0, is the CPUs that the process may use. */
FER_API fer_status fer_options_set_threads(fer_options* options, int32_t count);

/* Has the memory of the allocator's device come from it. There is at most one for each device.
 * Without one, a model gets an allocator of its own, which its sessions share. */
FER_API fer_status fer_options_add_allocator(fer_options* options, fer_allocator* allocator);

/* Shorthand for a new allocator with this limit for the CPU, and for each GPU that has none. All
 * that is made with these options shares that of the CPU. */
FER_API fer_status fer_options_set_memory_limit(fer_options* options, uint64_t limit);

/* Gives the largest shape of each dynamic input. The session reserves its memory when it is
 * created, and a run within the bounds cannot run out. */
FER_API fer_status fer_options_set_bounds(fer_options* options, fer_shapes* bounds);

/* Sets whether the graph is rewritten for speed, as it is by default. */
FER_API fer_status fer_options_set_optimize(fer_options* options, int32_t enabled);

/* Sets where devices may keep compiled pipelines and tuning results. The folder can be deleted
 * at any time. */
FER_API fer_status fer_options_set_cache_folder(fer_options* options, const char* folder);

/* Sets whether a GPU times several tilings of each product and convolution, in the first run of
 * each shape, and keeps the fastest. That can take seconds, so the results are kept in the cache
 * folder. By default a rule chooses. */
FER_API fer_status fer_options_set_tuning(fer_options* options, int32_t enabled);

/* Sets the folder of a model's external data. The default is the folder of the model's file. */
FER_API fer_status fer_options_set_data_folder(fer_options* options, const char* folder);

/* Has external data come from `reader` rather than from a folder. `release` is called when the
 * options no longer hold the reader. `release` may be NULL. */
FER_API fer_status fer_options_set_data_reader(fer_options* options, fer_read_callback reader,
                                               fer_release_callback release, void* context);

/* ==== Models ================================================================================== */

/* Loading reads and checks the file. It succeeds for a model that cannot run, so that such a
 * model can be inspected. Inputs and outputs are named by their index. */

/* Why some nodes cannot run. */
typedef int32_t fer_problem_kind;
/* No operator has their type. */
#define FER_PROBLEM_UNKNOWN_OPERATOR 0
/* They have a type or setting that no kernel takes. */
#define FER_PROBLEM_UNSUPPORTED 1
/* They break the rules of their operator. */
#define FER_PROBLEM_INVALID 2

/* A model as read. It never changes, and its sessions share its weights. */
typedef struct fer_model fer_model;
FER_API void fer_model_retain(fer_model* model);
FER_API void fer_model_release(fer_model* model);

/* Everything that stops a model from running, grouped by cause. It never changes. */
typedef struct fer_report fer_report;
FER_API void fer_report_retain(fer_report* report);
FER_API void fer_report_release(fer_report* report);

/* What a model's file says of it. */
typedef struct fer_model_info {
  uint64_t struct_size;
  /* The required inputs, which come first, and those with a default. */
  uint64_t input_count;
  /* The outputs. */
  uint64_t output_count;
  /* The operator sets that it imports. */
  uint64_t opset_count;
  /* The entries of its metadata. */
  uint64_t property_count;
  /* The bytes in its constants. */
  uint64_t weight_size;
  /* The version of the model. */
  int64_t version;
  /* The version of the file format. */
  int64_t ir_version;
  /* The name of its graph. */
  const char* name;
  /* Its namespace. */
  const char* domain;
  /* Its documentation. */
  const char* description;
  /* The tool that wrote it. */
  const char* producer;
  /* The version of that tool. */
  const char* producer_version;
  /* The documentation of its graph. */
  const char* graph_description;
  /* The files that it has its weights in, besides its own. */
  uint64_t data_file_count;
} fer_model_info;

/* An input or an output. */
typedef struct fer_port_info {
  uint64_t struct_size;
  /* Its name. */
  const char* name;
  /* What it holds. */
  fer_value_kind kind;
  /* The type of the elements, or of a map's values. */
  fer_dtype dtype;
  /* The type of a map's keys. */
  fer_dtype key_dtype;
  /* Whether it may be an empty optional. */
  int32_t optional;
  /* Whether it is an input with an initializer, and so need not be bound. */
  int32_t has_default;
  /* A tensor's dimensions, negative where they vary; NULL for an unknown rank. */
  const int64_t* shape;
  uint64_t shape_count;
  /* The file's name for each dimension, or NULL. */
  const char* const* dimension_names;
} fer_port_info;

/* The nodes of one operator that cannot run for one cause. */
typedef struct fer_problem_info {
  uint64_t struct_size;
  /* The cause. */
  fer_problem_kind kind;
  /* The model's version of the operator's domain. */
  int32_t opset;
  /* The operator, without its domain. */
  const char* op;
  /* Its domain, which is empty for the default one. */
  const char* domain;
  /* How many nodes there are. */
  uint64_t count;
  /* The name of the first. */
  const char* node;
  /* What is wrong with the first. */
  const char* message;
  /* A known operator with a near spelling, or an empty string. */
  const char* suggestion;
} fer_problem_info;

/* Loads a model from an ONNX file, or from an ncnn `.param` with its `.bin` beside it. The
 * weights are mapped, so the files must not be changed in place. `options` may be NULL. The
 * caller releases `*out_model`. May block. */
FER_API fer_status fer_model_load_file(const char* path, fer_options* options,
                                       fer_model** out_model);

/* Loads a model from bytes, which are copied. `options` may be NULL. The caller releases
 * `*out_model`. May block. */
FER_API fer_status fer_model_load_bytes(const void* data, uint64_t data_size, fer_options* options,
                                        fer_model** out_model);

/* Loads an ncnn model from the bytes of its `.param` and its `.bin`, which are copied. `options`
 * may be NULL. The caller releases `*out_model`. May block. */
FER_API fer_status fer_model_load_ncnn(const void* param, uint64_t param_size, const void* weights,
                                       uint64_t weights_size, fer_options* options,
                                       fer_model** out_model);

/* Loads a model from bytes without a copy. They must stay as they are until `release` is called.
 * `release` may be NULL. `options` may be NULL. The caller releases `*out_model`. May block. */
FER_API fer_status fer_model_wrap_bytes(const void* data, uint64_t data_size,
                                        fer_release_callback release, void* context,
                                        fer_options* options, fer_model** out_model);

/* Loads a model from `length` bytes at `offset` of an open file; a `length` of 0 is all the
 * rest. The descriptor stays the caller's, and may be closed afterwards. `options` may be NULL.
 * The caller releases `*out_model`. May block. */
FER_API fer_status fer_model_load_descriptor(int32_t descriptor, uint64_t offset, uint64_t length,
                                             fer_options* options, fer_model** out_model);

/* Describes a model. */
FER_API fer_status fer_model_get_info(fer_model* model, fer_model_info* out_info);

/* Describes an input. */
FER_API fer_status fer_model_get_input(fer_model* model, uint64_t index, fer_port_info* out_info);

/* Describes an output as the file declares it. */
FER_API fer_status fer_model_get_output(fer_model* model, uint64_t index, fer_port_info* out_info);

/* Finds an input by name, or fails with `FER_INVALID_INPUT` and lists the names. */
FER_API fer_status fer_model_find_input(fer_model* model, const char* name, uint64_t* out_index);

/* Finds an output by name, or fails with `FER_INVALID_INPUT` and lists the names. */
FER_API fer_status fer_model_find_output(fer_model* model, const char* name, uint64_t* out_index);

/* Gives one of the operator sets that the model imports. */
FER_API fer_status fer_model_get_opset(fer_model* model, uint64_t index, const char** out_domain,
                                       int32_t* out_version);

/* Gives one entry of the model's metadata. */
FER_API fer_status fer_model_get_property(fer_model* model, uint64_t index, const char** out_key,
                                          const char** out_value);

/* Gives the real path of one of the files that the model has its weights in. */
FER_API fer_status fer_model_get_data_file(fer_model* model, uint64_t index, const char** out_path);

/* Lists, as data, the problems for which `fer_session_create` would refuse the model with these
 * options. The report is empty if there are none. `options` may be NULL. The caller releases
 * `*out_report`. May block. */
FER_API fer_status fer_model_check(fer_model* model, fer_options* options, fer_report** out_report);

/* Counts the problems. */
FER_API fer_status fer_report_get_problem_count(fer_report* report, uint64_t* out_count);

/* Describes one problem. */
FER_API fer_status fer_report_get_problem(fer_report* report, uint64_t index,
                                          fer_problem_info* out_info);

/* ==== Pictures ================================================================================ */

/* A picture is a tensor uint8[height, width, 4]. Converting it to or from a model's tensor is
 * itself a small model, so its session runs on any device and takes any kind of binding. Both
 * directions resize bilinearly, with half-pixel centres, between sides of 1 to 32767. `mean` and
 * `scale` each have one item for every channel of the tensor, one for all, or none for 0 and 1. */

/* The order of a pixel's four bytes. */
typedef int32_t fer_pixel_format;
#define FER_PIXELS_RGBA8 0
#define FER_PIXELS_BGRA8 1

/* The order of a tensor's axes. Its batch is 1. */
typedef int32_t fer_layout;
#define FER_LAYOUT_NCHW 0
#define FER_LAYOUT_NHWC 1

/* A tensor's channels. */
typedef int32_t fer_colours;
#define FER_COLOURS_RGB 0
#define FER_COLOURS_BGR 1
/* One channel, with the weights of BT.601. */
#define FER_COLOURS_GREY 2

/* Creates a model from the input "picture", of any size, to the output "tensor", of this height
 * and width, in float32 or float16. An element is `(byte - mean) * scale`. Alpha is ignored.
 * `options` may be NULL. The caller releases `*out_model`. */
FER_API fer_status fer_model_create_picture_to_tensor(fer_pixel_format format, fer_layout layout,
                                                      fer_colours colours, fer_dtype dtype,
                                                      int64_t height, int64_t width,
                                                      const double* mean, uint64_t mean_count,
                                                      const double* scale, uint64_t scale_count,
                                                      fer_options* options, fer_model** out_model);

/* Creates a model from the input "tensor", of any height and width, to the output "picture", of
 * these. A byte is `element / scale + mean`, clamped and rounded, and 0 for a NaN. Alpha is 255.
 * `options` may be NULL. The caller releases `*out_model`. */
FER_API fer_status fer_model_create_tensor_to_picture(fer_pixel_format format, fer_layout layout,
                                                      fer_colours colours, fer_dtype dtype,
                                                      int64_t height, int64_t width,
                                                      const double* mean, uint64_t mean_count,
                                                      const double* scale, uint64_t scale_count,
                                                      fer_options* options, fer_model** out_model);

/* ==== Sessions ================================================================================ */

/* Sessions of one model with the same allocator and options share its packed weights too. */

/* A model made ready to run. Thread-safe: each thread runs it through a `fer_run` of its own. */
typedef struct fer_session fer_session;
FER_API void fer_session_retain(fer_session* session);
FER_API void fer_session_release(fer_session* session);

/* What a session is. */
typedef struct fer_session_info {
  uint64_t struct_size;
  /* The nodes that are left after the rewrites, those of subgraphs too. */
  uint64_t node_count;
  /* The threads that one run uses. */
  int32_t thread_count;
  /* The devices that it uses, the CPU included. */
  uint64_t device_count;
} fer_session_info;

/* Where and how one node runs. */
typedef struct fer_placement_info {
  uint64_t struct_size;
  /* Its name. */
  const char* node;
  /* Its operator. */
  const char* op;
  /* The name of its device. */
  const char* device;
  /* Its kernel; the one that ran last, where the choice depends on shapes. */
  const char* kernel;
  /* Why it is on that device. */
  const char* reason;
} fer_placement_info;

/* The memory that one run needs, in bytes. */
typedef struct fer_estimate_info {
  uint64_t struct_size;
  /* The sum of the next four. A limit of this size suffices on each device. */
  uint64_t total;
  /* The graph and its plans. */
  uint64_t graph;
  /* The weights that are held in memory, packed copies included. */
  uint64_t weights;
  /* The values between nodes, and the outputs. */
  uint64_t activations;
  /* The working memory of kernels. */
  uint64_t scratch;
  /* The weights in mapped files, which no limit covers. */
  uint64_t mapped;
  /* The least that any layout of the activations could take. */
  uint64_t largest_live_set;
  /* False if some shapes depend on data, and so are not counted. */
  int32_t complete;
} fer_estimate_info;

/* Prepares a model. If it cannot run, the message sums up every problem at once. `options` may
 * be NULL. The caller releases `*out_session`. May block. */
FER_API fer_status fer_session_create(fer_model* model, fer_options* options,
                                      fer_session** out_session);

/* Gives the model, which describes and finds the inputs and outputs. The caller releases
 * `*out_model`. */
FER_API fer_status fer_session_get_model(fer_session* session, fer_model** out_model);

/* Describes a session. */
FER_API fer_status fer_session_get_info(fer_session* session, fer_session_info* out_info);

/* Describes an output, with what analysis has added to its declared type. */
FER_API fer_status fer_session_get_output(fer_session* session, uint64_t index,
                                          fer_port_info* out_info);

/* Tells where the node at `index` runs. */
FER_API fer_status fer_session_get_placement(fer_session* session, uint64_t index,
                                             fer_placement_info* out_info);

/* Gives a device that the session uses, at an `index` below their count. The first is the CPU.
 * The caller releases `*out_device`. */
FER_API fer_status fer_session_get_device(fer_session* session, uint64_t index,
                                          fer_device** out_device);

/* Gives the allocator that the session uses on `device`, by default the CPU. `device` may be
 * NULL. The caller releases `*out_allocator`. */
FER_API fer_status fer_session_get_allocator(fer_session* session, fer_device* device,
                                             fer_allocator** out_allocator);

/* Estimates a run without running it. `shapes` must name each input with a dynamic dimension.
 * `shapes` may be NULL. May block. */
FER_API fer_status fer_session_estimate(fer_session* session, fer_shapes* shapes,
                                        fer_estimate_info* out_estimate);

/* Gives back all that the session can rebuild and is not using, except what bounds reserved. May
 * block. */
FER_API fer_status fer_session_trim(fer_session* session);

/* ==== Runs ==================================================================================== */

/* A run holds bindings and results, and can be executed any number of times. Bindings stay until
 * they are replaced, and are read anew each time. While a submitted run is in flight, only
 * `fer_run_poll`, `fer_run_wait` and `fer_run_cancel` may be called, and it may be released. */

/* A context for running a session, for one thread at a time. Any thread may cancel it. */
typedef struct fer_run fer_run;
FER_API void fer_run_retain(fer_run* run);
FER_API void fer_run_release(fer_run* run);

/* What one node did in the last run. */
typedef struct fer_profile_info {
  uint64_t struct_size;
  /* How often it ran; 0 if it was skipped, or cost nothing. */
  int64_t calls;
  /* When it first ran, in nanoseconds since the run began. */
  int64_t start;
  /* The time that it took, without the nodes of its subgraphs. */
  int64_t nanoseconds;
  /* Its arithmetic operations. */
  double operations;
  /* The size of its inputs and outputs. */
  double bytes;
  /* Its name. This and the rest are as in `fer_placement_info`. */
  const char* node;
  /* Its operator. */
  const char* op;
  /* Its device. */
  const char* device;
  /* Its kernel. */
  const char* kernel;
} fer_profile_info;

/* Called on the run's thread, once `fer_run_wait` would no longer block. */
typedef void (*fer_done_callback)(void* context);

/* Returns whether the run should stop with `FER_CANCELLED`. */
typedef int32_t (*fer_watch_callback)(void* context);

/* Creates a run with nothing bound and all outputs selected. The caller releases `*out_run`. */
FER_API fer_status fer_run_create(fer_session* session, fer_run** out_run);

/* Binds a tensor to an input; NULL unbinds it. A wrong type or shape fails with
 * `FER_INVALID_INPUT`. `tensor` may be NULL. */
FER_API fer_status fer_run_bind_input(fer_run* run, uint64_t index, fer_tensor* tensor);

/* Binds a value of any kind to an input. */
FER_API fer_status fer_run_bind_input_value(fer_run* run, uint64_t index, fer_value* value);

/* Has an output written into `tensor`; NULL makes it a fresh tensor again. A shape that turns
 * out wrong, or an overlap with another binding, fails the run with `FER_INVALID_INPUT`.
 * `tensor` may be NULL. */
FER_API fer_status fer_run_bind_output(fer_run* run, uint64_t index, fer_tensor* tensor);

/* Has the outputs that are not bound left on `device`, which the session must use; NULL is the
 * CPU, as at first. Strings, and values that are no tensors, always come back on the CPU.
 * `device` may be NULL. */
FER_API fer_status fer_run_set_output_device(fer_run* run, fer_device* device);

/* Sets whether an output is computed. Nodes that no selected output needs do not run. */
FER_API fer_status fer_run_select_output(fer_run* run, uint64_t index, int32_t selected);

/* Drops all bindings and results, and selects all outputs. */
FER_API fer_status fer_run_reset(fer_run* run);

/* Runs on the calling thread, with the session's threads. May block. */
FER_API fer_status fer_run_execute(fer_run* run);

/* Starts the run on another thread, and returns at once. */
FER_API fer_status fer_run_submit(fer_run* run);

/* As `fer_run_submit`. If this call succeeds, `done` is called when the run has ended. */
FER_API fer_status fer_run_submit_with_callback(fer_run* run, fer_done_callback done,
                                                void* context);

/* Tells whether the submitted run has ended. `fer_run_wait` then gives its status. */
FER_API fer_status fer_run_poll(fer_run* run, int32_t* out_done);

/* Returns the status of the submitted run, whose message becomes this thread's. Returns
 * `FER_TIMED_OUT` if it is still in flight after `timeout` nanoseconds; a negative one never
 * expires. May block. */
FER_API fer_status fer_run_wait(fer_run* run, int64_t timeout);

/* Makes the run in flight, if there is one, stop with `FER_CANCELLED` before its next node. */
FER_API fer_status fer_run_cancel(fer_run* run);

/* Has `watch` called between nodes, on the running thread, about every 50 ms and never in a
 * shorter run. NULL removes it. `watch` may be NULL. */
FER_API fer_status fer_run_set_watch(fer_run* run, fer_watch_callback watch, void* context);

/* Gives a tensor output of the last run. Unless it was bound, it is fresh: it shares memory with
 * nothing, outlives the session, and keeps only its allocator alive. The caller releases
 * `*out_tensor`. */
FER_API fer_status fer_run_get_output(fer_run* run, uint64_t index, fer_tensor** out_tensor);

/* Gives an output of any kind. The caller releases `*out_value`. */
FER_API fer_status fer_run_get_output_value(fer_run* run, uint64_t index, fer_value** out_value);

/* Sets whether each node is timed. */
FER_API fer_status fer_run_set_profiling(fer_run* run, int32_t enabled);

/* Gives the number of nodes in the last, profiled run. They are those of
 * `fer_session_get_placement`, unless the run overrode an initializer, which leaves less to
 * fold. */
FER_API fer_status fer_run_get_profile_count(fer_run* run, uint64_t* out_count);

/* Tells what the node at `index` did in the last, profiled run. */
FER_API fer_status fer_run_get_profile(fer_run* run, uint64_t index, fer_profile_info* out_info);

/* ==== States ================================================================================== */

/* An output can feed an input of the next run, as a recurrent state or a KV cache does. The
 * options say which. A state then holds those values, on the device that computes them, for one
 * stream of runs, and a session serves any number of states. Such an input is not bound, and
 * such an output is no result.
 *
 * A cache, which the model lengthens at the end of one axis, grows in place. A run that fails or
 * is cancelled leaves its state as it was. */

/* The values that one stream carries from run to run. A call that finds it in use fails. */
typedef struct fer_state fer_state;
FER_API void fer_state_retain(fer_state* state);
FER_API void fer_state_release(fer_state* state);

/* An output that feeds an input. */
typedef struct fer_carry_info {
  uint64_t struct_size;
  /* The index of the input. */
  uint64_t input;
  /* The index of the output. */
  uint64_t output;
  /* The axis on which it grows in place, or -1. */
  int32_t axis;
} fer_carry_info;

/* Has `output` feed `input` of the next run. Each name may have one asterisk, which stands for
 * the same text in both, so that one call covers all the layers of a decoder. */
FER_API fer_status fer_options_add_state(fer_options* options, const char* output,
                                         const char* input);

/* Gives the number of outputs that feed inputs. */
FER_API fer_status fer_session_get_carry_count(fer_session* session, uint64_t* out_count);

/* Describes one of them. They are in the order of their inputs. */
FER_API fer_status fer_session_get_carry(fer_session* session, uint64_t index,
                                         fer_carry_info* out_info);

/* Creates a state whose caches are empty, and whose other values are zeros. A size that the
 * model leaves open is `batch`. The caches get room for `capacity` positions at once, or for a
 * few if that is 0, and move to a larger place when they outgrow it. The caller releases
 * `*out_state`. May block. */
FER_API fer_status fer_state_create(fer_session* session, int64_t batch, int64_t capacity,
                                    fer_state** out_state);

/* Creates a state with the same values, which then goes its own way. The caller releases
 * `*out_copy`. May block. */
FER_API fer_status fer_state_copy(fer_state* state, fer_state** out_copy);

/* Makes a state as it was when created. It keeps its memory. May block. */
FER_API fer_status fer_state_reset(fer_state* state);

/* Gives the number of positions in the first cache; 0 if there is none. */
FER_API fer_status fer_state_get_length(fer_state* state, int64_t* out_length);

/* Keeps the first `length` positions. Every value of the state must be a cache. */
FER_API fer_status fer_state_truncate(fer_state* state, int64_t length);

/* Gives a copy, on the CPU, of the value that will feed `input`. The caller releases
 * `*out_tensor`. May block. */
FER_API fer_status fer_state_get_value(fer_state* state, const char* input,
                                       fer_tensor** out_tensor);

/* Replaces the value that will feed `input` by a copy of `tensor`. May block. */
FER_API fer_status fer_state_set_value(fer_state* state, const char* input, fer_tensor* tensor);

/* Has the run read and advance a state of its session; NULL unbinds it, as a reset does. `state`
 * may be NULL. */
FER_API fer_status fer_run_bind_state(fer_run* run, fer_state* state);

/* ==== Custom operators ======================================================================== */

/* A registry supplies operators that are not built in, or replaces ones that are, in any domain.
 * Give it to `fer_options_set_registry`. A session keeps the operators that were registered when
 * it was created. Of two with one domain and name, the later one counts.
 *
 * A callback operator has up to four steps, each of which gets a `fer_op_call`. `shape` gives
 * the types and shapes of the outputs. `create` is called once for a node, `reshape` once for
 * each set of input shapes, and `run` on every run. They may be called from many threads at
 * once, so the state that `create` makes must not change afterwards. To fail with a message,
 * return `fer_error_raise`. */

/* What an attribute holds. */
typedef int32_t fer_attribute_type;
#define FER_ATTRIBUTE_TYPE_ABSENT 0
#define FER_ATTRIBUTE_TYPE_INT 1
#define FER_ATTRIBUTE_TYPE_INTS 2
#define FER_ATTRIBUTE_TYPE_FLOAT 3
#define FER_ATTRIBUTE_TYPE_FLOATS 4
#define FER_ATTRIBUTE_TYPE_STRING 5
#define FER_ATTRIBUTE_TYPE_STRINGS 6
#define FER_ATTRIBUTE_TYPE_TENSOR 7
/* A graph or a type, which a callback cannot read. */
#define FER_ATTRIBUTE_TYPE_OTHER 8

/* A set of custom operators. Thread-safe. */
typedef struct fer_registry fer_registry;
FER_API void fer_registry_retain(fer_registry* registry);
FER_API void fer_registry_release(fer_registry* registry);

/* One step of a custom operator on one node. It and all that it gives end with the callback. */
typedef struct fer_op_call fer_op_call;

/* The node that a callback is called for. */
typedef struct fer_op_call_info {
  uint64_t struct_size;
  /* Its name. */
  const char* node;
  /* Its inputs, omitted ones included. */
  uint64_t input_count;
  /* Its outputs, omitted ones included. */
  uint64_t output_count;
  /* Its attributes. */
  uint64_t attribute_count;
  /* The threads of `fer_op_call_split`; 1 before `reshape`. */
  int32_t thread_count;
  /* In `run`, what `reshape` reserved: dirty, and aligned to 64 bytes. */
  void* scratch;
} fer_op_call_info;

/* An input or an output of a node, or a tensor attribute. */
typedef struct fer_operand_info {
  uint64_t struct_size;
  /* The type of its elements; `FER_DTYPE_UNKNOWN` if it is omitted. */
  fer_dtype dtype;
  /* Its dimensions. While loading, -1 where they vary; NULL for an unknown rank. */
  const int64_t* shape;
  uint64_t shape_count;
  /* The number of elements; 0 while that is unknown. */
  uint64_t count;
  /* The bytes at `data`; 0 for strings. */
  uint64_t size;
  /* Its elements in row-major order, once known. Write only to outputs. */
  void* data;
} fer_operand_info;

/* An attribute of a node. */
typedef struct fer_attribute_info {
  uint64_t struct_size;
  /* Its name. */
  const char* name;
  /* What it holds. */
  fer_attribute_type type;
  /* Its values: 1 for a single one, and 0 if it is absent. */
  uint64_t count;
} fer_attribute_info;

/* A step of a custom operator. `state` is the operator's context for `shape`; for `reshape` and
 * `run` it is what `create` gave, or the context if there is no `create`. */
typedef fer_status (*fer_op_callback)(void* state, fer_op_call* call);

/* Makes the state of one node, typically from its attributes. */
typedef fer_status (*fer_op_create_callback)(void* context, fer_op_call* call, void** out_state);

/* Handles the items from `begin` up to `end`. No two tasks run at once with one `worker`. */
typedef void (*fer_task_callback)(void* context, int64_t begin, int64_t end, int32_t worker);

/* Creates an empty registry. The caller releases `*out_registry`. */
FER_API fer_status fer_registry_create(fer_registry** out_registry);

/* Defines an operator as a composition of others, from a serialised ONNX FunctionProto, which is
 * copied. The function's domain and name are the operator's. It runs on any device that runs its
 * parts. */
FER_API fer_status fer_registry_add_function(fer_registry* registry, const void* function,
                                             uint64_t function_size);

/* Defines an operator by callbacks, which run on the CPU and are never folded or merged.
 * `domain` is empty for the default one. If it is `dynamic`, its output shapes depend on data:
 * `shape` may leave them unknown, and `run` sets them. `destroy` gets each state that `create`
 * made, and `release` gets `context` when no registry or session has the operator any more.
 * `create` may be NULL. `reshape` may be NULL. `destroy` may be NULL. `release` may be NULL. */
FER_API fer_status fer_registry_add_operator(fer_registry* registry, const char* domain,
                                             const char* name, int32_t dynamic,
                                             fer_op_callback shape, fer_op_create_callback create,
                                             fer_op_callback reshape, fer_op_callback run,
                                             fer_release_callback destroy,
                                             fer_release_callback release, void* context);

/* Loads a shared library and calls its `ferrule_plugin_register`. That runs the library's code,
 * so load only what you trust. The library stays loaded, and what it added before a failure
 * stays registered. May block. */
FER_API fer_status fer_registry_load_plugin(fer_registry* registry, const char* path);

/* Sets the custom operators that a session may use. */
FER_API fer_status fer_options_set_registry(fer_options* options, fer_registry* registry);

/* Describes the node. */
FER_API fer_status fer_op_call_get_info(fer_op_call* call, fer_op_call_info* out_info);

/* Describes an input; one past the end is omitted. Its data is there in `run`, and for a
 * constant in `reshape` too. */
FER_API fer_status fer_op_call_get_input(fer_op_call* call, uint64_t index,
                                         fer_operand_info* out_info);

/* Describes an output, in `reshape` or `run`. One past the end is omitted. */
FER_API fer_status fer_op_call_get_output(fer_op_call* call, uint64_t index,
                                          fer_operand_info* out_info);

/* In `shape`, gives the type and shape of an output. A negative size is unknown, and so is the
 * rank if `shape` is NULL: for a scalar, give any other pointer. Both are allowed only while an
 * input has them, or for a dynamic operator. In a dynamic operator's `run`, creates the output.
 * An omitted output is ignored. `shape` may be NULL. */
FER_API fer_status fer_op_call_set_output(fer_op_call* call, uint64_t index, fer_dtype dtype,
                                          const int64_t* shape, uint64_t shape_count);

/* In `run`, gives one element of an input of strings. It does not end in a NUL. */
FER_API fer_status fer_op_call_get_input_string(fer_op_call* call, uint64_t index,
                                                uint64_t position, const void** out_text,
                                                uint64_t* out_text_size);

/* In `run`, copies `text` to one element of an output of strings. */
FER_API fer_status fer_op_call_set_output_string(fer_op_call* call, uint64_t index,
                                                 uint64_t position, const void* text,
                                                 uint64_t text_size);

/* Describes the attribute at `index`. */
FER_API fer_status fer_op_call_get_attribute(fer_op_call* call, uint64_t index,
                                             fer_attribute_info* out_info);

/* Describes the attribute called `name`, which may be absent. */
FER_API fer_status fer_op_call_find_attribute(fer_op_call* call, const char* name,
                                              fer_attribute_info* out_info);

/* Gives one value of an INT or INTS attribute, or `fallback` if the attribute is absent. */
FER_API fer_status fer_op_call_get_integer(fer_op_call* call, const char* name, uint64_t position,
                                           int64_t fallback, int64_t* out_value);

/* Gives one value of a FLOAT or FLOATS attribute, or `fallback` if the attribute is absent. */
FER_API fer_status fer_op_call_get_float(fer_op_call* call, const char* name, uint64_t position,
                                         double fallback, double* out_value);

/* Gives one value of a STRING or STRINGS attribute, or of a TENSOR attribute of strings. */
FER_API fer_status fer_op_call_get_string(fer_op_call* call, const char* name, uint64_t position,
                                          const void** out_text, uint64_t* out_text_size);

/* Describes a TENSOR attribute, with its data. */
FER_API fer_status fer_op_call_get_tensor(fer_op_call* call, const char* name,
                                          fer_operand_info* out_info);

/* In `reshape`, sets the bytes of working memory that `run` gets. A memory limit covers them. */
FER_API fer_status fer_op_call_reserve_scratch(fer_op_call* call, uint64_t size);

/* In `run`, shares `count` items among the session's threads and waits for them. `item_cost` is
 * roughly the numbers that one item reads and writes; work too small to share stays on the
 * calling thread. */
FER_API fer_status fer_op_call_split(fer_op_call* call, int64_t count, int64_t item_cost,
                                     fer_task_callback task, void* context);

/* In `run`, fails with `FER_CANCELLED` if the run should stop. Return that status. */
FER_API fer_status fer_op_call_check_cancelled(fer_op_call* call);

/* ==== Optimising models ======================================================================= */

/* An optimiser folds, cleans and fuses a model, may shrink its weights, and writes it as
 * standard ONNX or as an ncnn model. Before the file appears, it is read again and compared with
 * its source. */

/* How weights are stored. */
typedef int32_t fer_weight_format;
/* In the type that the source has. */
#define FER_WEIGHTS_UNCHANGED 0
/* As halves. */
#define FER_WEIGHTS_FP16 1
/* As 8-bit integers with scales. */
#define FER_WEIGHTS_INT8 2
/* As 4-bit integers with scales. */
#define FER_WEIGHTS_INT4 3

/* A model, the settings for optimising it, and the last result. For one thread at a time. */
typedef struct fer_optimizer fer_optimizer;
FER_API void fer_optimizer_retain(fer_optimizer* optimizer);
FER_API void fer_optimizer_release(fer_optimizer* optimizer);

/* What was written. Its strings last until the optimiser writes again or is released. */
typedef struct fer_optimization_info {
  uint64_t struct_size;
  /* The bytes in the source's files. */
  uint64_t source_size;
  /* The bytes that were written. */
  uint64_t size;
  /* The source's nodes or layers, without constants. */
  uint64_t source_node_count;
  /* The result's, with those that expand its weights. */
  uint64_t node_count;
  /* The bytes that a run of the source needs on the CPU; 0 if not known. */
  uint64_t source_memory;
  /* The same for the result. */
  uint64_t memory;
  /* The weights that were to be shrunk. */
  uint64_t weight_count;
  /* The norm of an output's difference over the norm of that output, at worst. */
  double error;
  /* The largest difference in any value. */
  double largest_difference;
  /* The lowest cosine similarity of any output. */
  double cosine;
  /* Why those three were not measured; empty if they were. */
  const char* not_compared;
  /* The file with the weights; empty if they are in the model's own. */
  const char* data_path;
  /* The version of ONNX's operators; 0 for ncnn. */
  int32_t opset;
} fer_optimization_info;

/* How one weight was stored. */
typedef struct fer_weight_info {
  uint64_t struct_size;
  /* The name of a node that reads it. */
  const char* layer;
  /* Its format. */
  fer_weight_format format;
  /* Whether it was kept more precise for the sake of the bound on the error. */
  int32_t raised;
} fer_weight_info;

/* Called on the writing thread, at least once for each stage. Returns whether to stop with
 * `FER_CANCELLED`. */
typedef int32_t (*fer_progress_callback)(void* context, const char* stage, uint64_t done,
                                         uint64_t total);

/* Of `options`, it uses the threads, the custom operators and the CPU's allocator. `options` may
 * be NULL. The caller releases `*out_optimizer`. */
FER_API fer_status fer_optimizer_create(fer_model* model, fer_options* options,
                                        fer_optimizer** out_optimizer);

/* Fixes the shape of the input `name`, and with it the dimensions of other inputs that have the
 * same names. With one size, `name` may be that of a dimension. Writing checks it against the
 * model. */
FER_API fer_status fer_optimizer_fix_shape(fer_optimizer* optimizer, const char* name,
                                           const int64_t* shape, uint64_t shape_count);

/* Has float32 weights stored as halves, unless they become integers. */
FER_API fer_status fer_optimizer_set_fp16(fer_optimizer* optimizer, int32_t enabled);

/* Has the weights of layers stored as `FER_WEIGHTS_INT8` or `FER_WEIGHTS_INT4`, or unchanged
 * again. `block_size` weights share a scale: a multiple of 16, or 0 for all those of a channel. */
FER_API fer_status fer_optimizer_set_weights(fer_optimizer* optimizer, fer_weight_format format,
                                             uint64_t block_size);

/* Keeps the most sensitive weights more precise until the result's `error` is at most this. If
 * none can be, writing fails with `FER_UNSUPPORTED`. The default is infinity. */
FER_API fer_status fer_optimizer_set_max_error(fer_optimizer* optimizer, double max_error);

/* Has ONNX weights written to a second file, as they always are when one cannot hold them. */
FER_API fer_status fer_optimizer_set_external_data(fer_optimizer* optimizer, int32_t enabled);

/* Sets whether both models are run, as they are by default, and the seed of their inputs. */
FER_API fer_status fer_optimizer_set_comparison(fer_optimizer* optimizer, int32_t enabled,
                                                uint64_t seed);

/* Gives an input for the comparison, in place of a seeded one. It is copied. */
FER_API fer_status fer_optimizer_set_input(fer_optimizer* optimizer, uint64_t index,
                                           fer_value* value);

/* Has `progress` called while writing. NULL removes it. `progress` may be NULL. */
FER_API fer_status fer_optimizer_set_progress(fer_optimizer* optimizer,
                                              fer_progress_callback progress, void* context);

/* Writes an ncnn model if `path` ends in `.param`, and else ONNX. `path` may be the source's. A
 * failure leaves all files as they were. May block. */
FER_API fer_status fer_optimizer_write(fer_optimizer* optimizer, const char* path,
                                       fer_optimization_info* out_info);

/* Tells how one weight was last written. */
FER_API fer_status fer_optimizer_get_weight(fer_optimizer* optimizer, uint64_t index,
                                            fer_weight_info* out_info);

/* A plug-in is a shared library that defines `ferrule_plugin_register`, and adds its operators
 * there. It links to nothing: it calls Ferrule through `api`, which lasts as long as the
 * process. Each member is the function of that name with `fer_` in front. Later versions only
 * add members at the end, so a plug-in should refuse a `struct_size` below its own `sizeof`. */
typedef struct fer_plugin_api {
  uint64_t struct_size;
  const char* (*get_version)(void);
  fer_status (*error_raise)(fer_status status, const char* message);
  const char* (*dtype_get_name)(fer_dtype dtype);
  int32_t (*dtype_get_bits)(fer_dtype dtype);
  fer_status (*registry_add_function)(fer_registry* registry, const void* function,
                                      uint64_t function_size);
  fer_status (*registry_add_operator)(fer_registry* registry, const char* domain, const char* name,
                                      int32_t dynamic, fer_op_callback shape,
                                      fer_op_create_callback create, fer_op_callback reshape,
                                      fer_op_callback run, fer_release_callback destroy,
                                      fer_release_callback release, void* context);
  fer_status (*op_call_get_info)(fer_op_call* call, fer_op_call_info* out_info);
  fer_status (*op_call_get_input)(fer_op_call* call, uint64_t index, fer_operand_info* out_info);
  fer_status (*op_call_get_output)(fer_op_call* call, uint64_t index, fer_operand_info* out_info);
  fer_status (*op_call_set_output)(fer_op_call* call, uint64_t index, fer_dtype dtype,
                                   const int64_t* shape, uint64_t shape_count);
  fer_status (*op_call_get_input_string)(fer_op_call* call, uint64_t index, uint64_t position,
                                         const void** out_text, uint64_t* out_text_size);
  fer_status (*op_call_set_output_string)(fer_op_call* call, uint64_t index, uint64_t position,
                                          const void* text, uint64_t text_size);
  fer_status (*op_call_get_attribute)(fer_op_call* call, uint64_t index,
                                      fer_attribute_info* out_info);
  fer_status (*op_call_find_attribute)(fer_op_call* call, const char* name,
                                       fer_attribute_info* out_info);
  fer_status (*op_call_get_integer)(fer_op_call* call, const char* name, uint64_t position,
                                    int64_t fallback, int64_t* out_value);
  fer_status (*op_call_get_float)(fer_op_call* call, const char* name, uint64_t position,
                                  double fallback, double* out_value);
  fer_status (*op_call_get_string)(fer_op_call* call, const char* name, uint64_t position,
                                   const void** out_text, uint64_t* out_text_size);
  fer_status (*op_call_get_tensor)(fer_op_call* call, const char* name, fer_operand_info* out_info);
  fer_status (*op_call_reserve_scratch)(fer_op_call* call, uint64_t size);
  fer_status (*op_call_split)(fer_op_call* call, int64_t count, int64_t item_cost,
                              fer_task_callback task, void* context);
  fer_status (*op_call_check_cancelled)(fer_op_call* call);
} fer_plugin_api;

FER_API fer_status ferrule_plugin_register(const fer_plugin_api* api, fer_registry* registry);

#ifdef __cplusplus
}
#endif

/* clang-format on */

#endif /* FERRULE_H_ */
