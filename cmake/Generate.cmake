# Runs capi/generate.py as part of the build.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

set(generate "${Python_EXECUTABLE}" -B "${PROJECT_SOURCE_DIR}/capi/generate.py")
if(NOT FERRULE_GPU)
  list(APPEND generate --without-gpu)
endif()
file(GLOB generator_inputs CONFIGURE_DEPENDS
     "${PROJECT_SOURCE_DIR}/capi/*.py" "${PROJECT_SOURCE_DIR}/capi/generator/*.py"
     "${PROJECT_SOURCE_DIR}/capi/description/*.toml")

# Runs the generator with `option`, to write the files that follow into the current binary folder.
function(ferrule_generate option)
  add_custom_command(OUTPUT ${ARGN}
                     COMMAND ${FERRULE_GENERATE} ${option} "${CMAKE_CURRENT_BINARY_DIR}"
                     DEPENDS ${FERRULE_GENERATOR_INPUTS} VERBATIM)
endfunction()
set(FERRULE_GENERATE ${generate} CACHE INTERNAL "")
set(FERRULE_GENERATOR_INPUTS ${generator_inputs} CACHE INTERNAL "")
