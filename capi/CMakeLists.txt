# ferrule_capi: the C API as objects. ferrule: the shared library, which exports only that API.

include(Generate)
add_custom_target(ferrule_check_generated COMMAND ${FERRULE_GENERATE} --check VERBATIM)
ferrule_generate(--library bodies.h entries.c ferrule.map)

file(GLOB capi_sources CONFIGURE_DEPENDS src/*.c)
if(FERRULE_GPU)
  file(GLOB gpu_sources CONFIGURE_DEPENDS src/gpu/*.c)
endif()
add_library(ferrule_capi OBJECT ${capi_sources} ${gpu_sources} bodies.h entries.c)
target_include_directories(ferrule_capi PUBLIC include PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(ferrule_capi PRIVATE FER_VERSION="${PROJECT_VERSION}"
                           CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(ferrule_capi PUBLIC ferrule_engine)

set(version_script "${CMAKE_CURRENT_BINARY_DIR}/ferrule.map")
add_library(ferrule SHARED)
target_include_directories(ferrule INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                             "$<INSTALL_INTERFACE:include>")
# Users of the SDK bring their own Vulkan and OpenCL headers.
set(gpu_headers "$<TARGET_PROPERTY:ferrule_settings,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>")
target_include_directories(ferrule SYSTEM INTERFACE "$<BUILD_INTERFACE:${gpu_headers}>")
target_compile_definitions(ferrule INTERFACE "$<BUILD_INTERFACE:CL_TARGET_OPENCL_VERSION=300>")
target_link_libraries(ferrule PRIVATE ferrule_capi)
target_link_options(ferrule PRIVATE "LINKER:--version-script=${version_script}")
if(NOT FERRULE_SANITIZERS)
  target_link_options(ferrule PRIVATE "LINKER:--no-undefined")
endif()
set_target_properties(ferrule PROPERTIES LINK_DEPENDS "${version_script}" INSTALL_RPATH "$ORIGIN")

add_executable(run_model EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/examples/run_model.c")
target_link_libraries(run_model PRIVATE ferrule)
