# ferrule.wasm and ferrule-relaxed.wasm, which differ only in the files of backends/cpu/simd. Both
# import a shared memory: a page may always create one, though it may not always pass it to workers.

set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_options(-msimd128 -matomics -mbulk-memory -Wno-missing-field-initializers)
include_directories("${PROJECT_SOURCE_DIR}" ../capi/include "${CMAKE_CURRENT_BINARY_DIR}")

set(FERRULE_GPU OFF)
include(Generate)
ferrule_generate(--library bodies.h entries.c ferrule.map)
ferrule_generate(--wasm native.ts layouts.c exports.txt)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../core/*.c ../backends/cpu/*.c ../capi/src/*.c native/*.c)
list(FILTER sources EXCLUDE REGEX "/(backends/cpu/onednn|backends/cpu/simd|capi/src/gpu)/")
list(FILTER sources EXCLUDE REGEX "/core/base/(cpu_count|environment|platform|system_memory)\\.c$")
add_library(ferrule_common OBJECT ${sources} bodies.h entries.c layouts.c)
target_compile_definitions(ferrule_common PRIVATE FER_VERSION="${PROJECT_VERSION}")

# Kernels are compiled for speed, and the rest for size. Strength reduction hides from the host's
# compiler which offsets are constant, and costs the microkernels a quarter of their speed.
set(for_speed -O2 -mllvm -disable-lsr)
target_compile_options(ferrule_common PRIVATE -Os)
list(FILTER sources INCLUDE REGEX "/backends/cpu/")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${for_speed}")

file(GLOB simd_sources CONFIGURE_DEPENDS ../backends/cpu/simd/*.c)
set(exports "${CMAKE_CURRENT_BINARY_DIR}/exports.txt")

# The sizes of the memory are also in src/module.ts. The stack comes first, so an overflow traps.
function(ferrule_add_module name)
  add_executable(${name} ${simd_sources})
  target_compile_definitions(${name} PRIVATE FER_ISA=portable)
  target_compile_options(${name} PRIVATE ${for_speed} ${ARGN})
  target_link_libraries(${name} PRIVATE ferrule_common dlmalloc-ww c-ww compiler_rt-ww)
  target_link_options(${name} PRIVATE -nostdlib "-L${CMAKE_SYSROOT}/lib/wasm32-emscripten"
    --no-wasm-opt "@${exports}" "LINKER:--no-entry,--strip-all,--compress-relocations,-O2"
    "LINKER:--import-memory,--shared-memory,--initial-memory=4194304,--max-memory=4294967296"
    "LINKER:--stack-first,-z,stack-size=2097152,--export=__stack_pointer,--wrap=fer_threads_new")
  set_target_properties(${name} PROPERTIES LINK_DEPENDS "${exports}")
endfunction()

ferrule_add_module(ferrule)
ferrule_add_module(ferrule-relaxed -mrelaxed-simd)
