/* What the module and its JavaScript host ask of each other, beside the C API. */
#ifndef FERRULE_CORE_BASE_WASM_HOST_H_
#define FERRULE_CORE_BASE_WASM_HOST_H_

#include <stdatomic.h>
#include <stdint.h>

#define HOST_IMPORT(name) __attribute__((import_module("host"), import_name(#name)))
#define HOST_EXPORT(name) __attribute__((export_name(#name)))

/* Returns when `*word` may no longer be `value`. Workers sleep until then. The host's own thread
 * returns at once, and so spins, since a page's main thread is not allowed to sleep. */
void fer_wait_while(atomic_int* word, int value);

void fer_wake_waiters(atomic_int* word);

#endif
