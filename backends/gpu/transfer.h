/* A GPU's pools, and moving bytes to, from and within it outside any plan. Each call waits until it
 * is done. `pool` is a pool of the device, and supplies the staging memory. */
#ifndef FERRULE_BACKENDS_GPU_TRANSFER_H_
#define FERRULE_BACKENDS_GPU_TRANSFER_H_

#include "backends/gpu/driver.h"

/* Staging comes in two sizes, so that the pool's cache usually has one. */
enum { FER_GPU_SMALL_STAGING = 64 << 10, FER_GPU_LARGE_STAGING = 2 << 20 };

fer_status fer_gpu_new_pool(fer_device* device, uint64_t limit, fer_pool** out_pool);

/* `size` bytes from `offset` of a tensor on a device. */
fer_gpu_range fer_gpu_part_of(const fer_tensor* tensor, size_t offset, size_t size);

fer_status fer_gpu_copy_range(fer_gpu* gpu, const fer_gpu_range* to, const fer_gpu_range* from);
fer_status fer_gpu_write(fer_pool* pool, const fer_gpu_range* to, const void* from);
fer_status fer_gpu_read(fer_pool* pool, void* to, const fer_gpu_range* from);

/* As fer_accelerator's `copy`. */
fer_status fer_gpu_copy_tensor(fer_tensor* to, const fer_tensor* from, fer_route* out_route);

/* As fer_accelerator's `host_address` and `map`. */
void* fer_gpu_host_address(const fer_tensor* tensor);
fer_status fer_gpu_map(const fer_tensor* tensor, fer_tensor** out_view);

/* Fails in the child of a fork, where no driver can go on using its device. */
fer_status fer_gpu_check_process(const fer_gpu* gpu);

#endif
