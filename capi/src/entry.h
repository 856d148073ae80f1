/* What the generated entry points and the bodies behind them share. */
#ifndef FERRULE_CAPI_SRC_ENTRY_H_
#define FERRULE_CAPI_SRC_ENTRY_H_

#include "core/base/pool.h"
#include "core/graph/shape.h"
#include "ferrule.h"

/* Fails with FER_INVALID_ARGUMENT, naming the public function. */
fer_status fer_entry_refuse(const char* function, const char* reason);

/* Copies as much of a record of `size` bytes as the `struct_size` at `to` has room for. */
void fer_entry_copy_record(void* to, const void* from, size_t size);

/* Checks that `index` names one of `count` things, each called `noun`. */
fer_status fer_entry_check_index(const char* noun, uint64_t index, uint64_t count);

fer_status fer_entry_check_dtype(fer_dtype dtype);

/* The same, and refuses strings. */
fer_status fer_entry_check_plain_dtype(fer_dtype dtype);

/* Checks that the dimensions make a concrete shape within the limits. */
fer_status fer_entry_read_shape(const int64_t* dims, uint64_t rank, fer_shape* out_shape);

/* Borrows the pool of `allocator`. For NULL, that is a pool which lasts as long as the process,
 * and so is only for bookkeeping: nothing could ever trim it. */
fer_status fer_entry_small_pool(fer_allocator* allocator, fer_pool** out_pool);

/* Gives a reference to the pool of `allocator`, or to a new one for NULL. */
fer_status fer_entry_retain_pool(fer_allocator* allocator, fer_pool** out_pool);

#endif
