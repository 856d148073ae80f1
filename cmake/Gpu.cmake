# What the Vulkan and OpenCL backends need in order to compile.

target_compile_definitions(ferrule_settings INTERFACE FER_WITH_GPU=1)
include(Shaders)


# Adds an API's headers: those in the folder FERRULE_<API>_HEADERS, or else the pinned ones.
function(ferrule_add_headers api header)
  string(TOUPPER "FERRULE_${api}_HEADERS" setting)
  set(${setting} "" CACHE PATH "A folder with ${header}, in place of the pinned one")
  set(folder "${${setting}}")
  if(NOT folder)
    ferrule_fetch(${api}-headers prefix "set ${setting}, or turn FERRULE_GPU off")
    set(folder "${prefix}/include")
  endif()
  target_include_directories(ferrule_settings SYSTEM INTERFACE "${folder}")
endfunction()

ferrule_add_headers(vulkan vulkan/vulkan_core.h)
ferrule_add_headers(opencl CL/cl.h)
