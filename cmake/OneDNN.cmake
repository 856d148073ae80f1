# Defines DNNL::dnnl, unless FERRULE_ONEDNN is "off". A bundled oneDNN also sets
# FERRULE_ONEDNN_LIBRARY and FERRULE_ONEDNN_LICENSES, which a package must ship.

if(FERRULE_X86_64 AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(can_bundle ON)
  set(default_source bundled)
else()
  set(can_bundle OFF)
  set(default_source off)
endif()
set(FERRULE_ONEDNN ${default_source} CACHE STRING "Where oneDNN comes from: bundled, system or off")
set_property(CACHE FERRULE_ONEDNN PROPERTY STRINGS bundled system off)

function(ferrule_require_threadpool_runtime)
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES DNNL::dnnl)
  check_c_source_compiles([[
    #include <oneapi/dnnl/dnnl_config.h>
    _Static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_THREADPOOL, "runtime");
    int main(void) { return 0; }
  ]] FERRULE_ONEDNN_HAS_THREADPOOL)
  if(NOT FERRULE_ONEDNN_HAS_THREADPOOL)
    unset(FERRULE_ONEDNN_HAS_THREADPOOL CACHE)
    message(FATAL_ERROR "The oneDNN in ${dnnl_DIR} was not built with "
                        "ONEDNN_CPU_RUNTIME=THREADPOOL. Point dnnl_DIR at one that was, or set "
                        "FERRULE_ONEDNN to bundled or off.")
  endif()
endfunction()

if(FERRULE_ONEDNN STREQUAL "bundled")
  if(NOT can_bundle)
    message(FATAL_ERROR "oneDNN is bundled on x86-64 Linux only. Set FERRULE_ONEDNN to system or off.")
  endif()
  enable_language(CXX)
  ferrule_fetch(onednn onednn_prefix "set FERRULE_ONEDNN to system or off")
  set(FERRULE_ONEDNN_LIBRARY "${onednn_prefix}/lib/libferrule_dnnl.so")
  set(FERRULE_ONEDNN_LICENSES "${onednn_prefix}/licenses")
  add_library(DNNL::dnnl SHARED IMPORTED)
  set_target_properties(DNNL::dnnl PROPERTIES
    IMPORTED_LOCATION "${FERRULE_ONEDNN_LIBRARY}"
    IMPORTED_SONAME libferrule_dnnl.so
    INTERFACE_INCLUDE_DIRECTORIES "${onednn_prefix}/include")
elseif(FERRULE_ONEDNN STREQUAL "system")
  enable_language(CXX)
  find_package(dnnl 3 CONFIG REQUIRED)
  ferrule_require_threadpool_runtime()
  # It is not shipped beside libferrule.so, so the installed library must remember where it is.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
elseif(NOT FERRULE_ONEDNN STREQUAL "off")
  message(FATAL_ERROR "FERRULE_ONEDNN is \"${FERRULE_ONEDNN}\"; expected bundled, system or off.")
endif()
