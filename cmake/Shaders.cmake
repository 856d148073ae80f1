# Compiles every kernel in backends/gpu/shaders, and adds the results to ferrule_engine.

if(CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL "x86_64"
   AND NOT FERRULE_GLSLC)
  ferrule_fetch(shaderc shaderc_prefix
                "set FERRULE_GLSLC to a glslc of your own, or FERRULE_GPU to OFF")
  set(glslc "${shaderc_prefix}/bin/glslc")
  set(spirv_opt "${shaderc_prefix}/bin/spirv-opt")
else()
  find_program(FERRULE_GLSLC glslc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  cmake_path(GET FERRULE_GLSLC PARENT_PATH glslc_folder)
  find_program(FERRULE_SPIRV_OPT spirv-opt HINTS "${glslc_folder}" REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(glslc "${FERRULE_GLSLC}")
  set(spirv_opt "${FERRULE_SPIRV_OPT}")
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(shader_folder "${PROJECT_BINARY_DIR}/generated/shaders")
file(GLOB shader_scripts CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/shaders/*.py")
file(GLOB shaders CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/backends/gpu/shaders/*.comp")
foreach(shader IN LISTS shaders)
  cmake_path(GET shader STEM name)
  add_custom_command(
    OUTPUT "${shader_folder}/${name}.c" "${shader_folder}/${name}.h"
    COMMAND "${Python_EXECUTABLE}" -B -m shaders.build
            "${shader}" "${shader_folder}" "${glslc}" "${spirv_opt}"
    DEPENDS "${shader}" ${shader_scripts}
    DEPFILE "${shader_folder}/${name}.d"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/cmake"
    COMMENT "Compiling the shader ${name}"
    VERBATIM)
  target_sources(ferrule_engine PRIVATE "${shader_folder}/${name}.c" "${shader_folder}/${name}.h")
endforeach()
target_include_directories(ferrule_engine SYSTEM PUBLIC "${PROJECT_BINARY_DIR}/generated")
