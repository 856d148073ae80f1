/* Sorting that allocates nothing, unlike the C library's, and takes a context. */
#ifndef FERRULE_CORE_BASE_SORT_H_
#define FERRULE_CORE_BASE_SORT_H_

#include <stdbool.h>
#include <stddef.h>

typedef bool (*fer_comes_before)(const void* a, const void* b, const void* context);

/* Not stable, so break ties in `comes_before`. Safe with an inconsistent order, as NaNs give. */
void fer_sort(void* items, size_t count, size_t item_size, fer_comes_before comes_before,
              const void* context);

#endif
