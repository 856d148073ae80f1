# The language level and the flags that every target shares.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FERRULE_WERROR})
foreach(language C CXX)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()

# Contraction is off so that plain kernels round alike on every CPU. SIMD kernels turn it back on.
add_compile_options(-Wall -Wextra -fno-math-errno -ffp-contract=off)

if(FERRULE_SANITIZERS)
  add_compile_options(-fsanitize=${FERRULE_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FERRULE_SANITIZERS})
endif()

if(FERRULE_CCACHE)
  find_program(FERRULE_CCACHE_PROGRAM ccache)
  if(FERRULE_CCACHE_PROGRAM)
    # Paths are hashed relative to the checkout, so that all checkouts share their results.
    foreach(language C CXX)
      set(CMAKE_${language}_COMPILER_LAUNCHER
          env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 "${FERRULE_CCACHE_PROGRAM}")
    endforeach()
  endif()
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(FERRULE_X86_64 ON)
endif()
