# What the Vulkan and OpenCL backends need in order to compile.

target_compile_definitions(ferrule_settings INTERFACE FER_WITH_GPU=1)
include(Shaders)

set(FERRULE_VULKAN_HEADERS "" CACHE PATH "A folder with vulkan/vulkan_core.h, in place of the pinned one")
set(vulkan_headers "${FERRULE_VULKAN_HEADERS}")
if(NOT vulkan_headers)
  ferrule_fetch(vulkan-headers prefix "set FERRULE_VULKAN_HEADERS, or turn FERRULE_GPU off")
  set(vulkan_headers "${prefix}/include")
endif()
target_include_directories(ferrule_settings SYSTEM INTERFACE "${vulkan_headers}")
