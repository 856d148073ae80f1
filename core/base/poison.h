/* Tells AddressSanitizer which parts of a block are in use, so that it sees overruns between the
 * objects that share one. In other builds this costs nothing. */
#ifndef FERRULE_CORE_BASE_POISON_H_
#define FERRULE_CORE_BASE_POISON_H_

#include <stddef.h>

#ifdef __SANITIZE_ADDRESS__
#define FER_CHECKS_ADDRESSES 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FER_CHECKS_ADDRESSES 1
#endif
#endif

#ifdef FER_CHECKS_ADDRESSES
#include <sanitizer/asan_interface.h>
#define fer_poison __asan_poison_memory_region
#define fer_unpoison __asan_unpoison_memory_region
#else
#define FER_CHECKS_ADDRESSES 0
#define fer_poison(memory, size) ((void)(memory), (void)(size))
#define fer_unpoison(memory, size) ((void)(memory), (void)(size))
#endif

#endif
