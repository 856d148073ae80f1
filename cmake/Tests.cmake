# Each tests/**/test_*.c is one program and one CTest test. tests/core/test_arena.c becomes the
# target and the test core_test_arena. The target ferrule_tests builds them all.

add_custom_target(ferrule_tests)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" tests/test_*.c)
file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)

string(REPLACE "," "+" sanitizer_list "${FERRULE_SANITIZERS}")
add_library(ferrule_test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
target_link_libraries(ferrule_test_support PUBLIC ferrule_capi ferrule_engine)
target_compile_definitions(ferrule_test_support PUBLIC FER_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           FER_SANITIZED=$<BOOL:${sanitizer_list}>
                           FER_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)

foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "^tests/(.*)\\.c$" "\\1" name "${source}")
  string(REPLACE "/" "_" name "${name}")
  add_executable(${name} EXCLUDE_FROM_ALL "${source}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  target_link_libraries(${name} PRIVATE ferrule_test_support)
  add_dependencies(ferrule_tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

add_executable(serve_runs EXCLUDE_FROM_ALL tests/cross/serve_runs.c)
target_link_libraries(serve_runs PRIVATE ferrule)

# The fuzzers: fuzz_load, fuzz_run and fuzz_ncnn, built by the target ferrule_fuzzers.
if(FERRULE_SANITIZERS MATCHES "fuzzer")
  add_custom_target(ferrule_fuzzers)
  foreach(name fuzz_load fuzz_run fuzz_ncnn)
    add_executable(${name} EXCLUDE_FROM_ALL tests/fuzz/fuzzer.c)
    if(NOT name STREQUAL "fuzz_ncnn")
      target_sources(${name} PRIVATE tests/fuzz/mutator.c)
    endif()
    target_compile_definitions(${name} PRIVATE FUZZ_TARGET=${name})
    target_link_libraries(${name} PRIVATE ferrule_test_support)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(ferrule_fuzzers ${name})
  endforeach()
endif()
