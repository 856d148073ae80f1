# ferrule_engine: everything under core/ and backends/, as a static library.

find_package(Threads REQUIRED)

# What the engine's sources, and whatever includes its headers, are compiled with.
add_library(ferrule_settings INTERFACE)
target_include_directories(ferrule_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(ferrule_settings INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     core/*.c backends/*.c backends/*.cpp backends/*.cc)
set(simd_sources ${engine_sources})
list(FILTER simd_sources INCLUDE REGEX "^backends/cpu/simd/")
list(FILTER engine_sources EXCLUDE REGEX "^(backends/cpu/simd|core/base/wasm)/")

if(FERRULE_ONEDNN STREQUAL "off")
  list(FILTER engine_sources EXCLUDE REGEX "^backends/cpu/onednn/")
else()
  target_compile_definitions(ferrule_settings INTERFACE FER_WITH_ONEDNN=1)
  target_link_libraries(ferrule_settings INTERFACE DNNL::dnnl)
endif()

if(NOT FERRULE_GPU)
  list(FILTER engine_sources EXCLUDE REGEX "^backends/(gpu|vulkan|opencl)/")
endif()

add_library(ferrule_engine STATIC ${engine_sources})
target_link_libraries(ferrule_engine PUBLIC ferrule_settings)

# Compiles every SIMD source once more, for the instruction set `name`, with the flags that follow.
function(ferrule_add_instruction_set name)
  string(TOUPPER ${name} upper_name)
  set(target ferrule_simd_${name})
  add_library(${target} OBJECT ${simd_sources})
  target_link_libraries(${target} PRIVATE ferrule_settings)
  target_compile_definitions(${target} PRIVATE FER_ISA=${name} FER_ISA_${upper_name}=1)
  target_compile_options(${target} PRIVATE -ffp-contract=fast ${ARGN})
  if(NOT FERRULE_SANITIZERS)
    target_compile_options(${target} PRIVATE -O3)
  endif()
  target_sources(ferrule_engine PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

ferrule_add_instruction_set(portable)
if(FERRULE_X86_64)
  set(avx2_flags -mavx2 -mfma -mf16c -mprfchw)
  ferrule_add_instruction_set(avx2 ${avx2_flags})
  ferrule_add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
