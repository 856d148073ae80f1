/* The Vulkan backend. */
#ifndef FERRULE_BACKENDS_VULKAN_BACKEND_H_
#define FERRULE_BACKENDS_VULKAN_BACKEND_H_

#include "core/runtime/backend.h"

extern const fer_backend fer_vulkan_backend;

#endif
