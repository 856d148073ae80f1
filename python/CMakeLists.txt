# ferrule._native: the CPython extension, on the stable ABI of 3.11.

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.26)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()

list(APPEND FERRULE_GENERATOR_INPUTS "${CMAKE_CURRENT_SOURCE_DIR}/native/by_hand.pyi.in")
ferrule_generate(--python generated_glue.h generated_glue.c _native.pyi)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(ferrule_python MODULE ${native_sources} generated_glue.h generated_glue.c)
target_compile_definitions(ferrule_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(ferrule_python PRIVATE "${PROJECT_SOURCE_DIR}"
                                                  "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(ferrule_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(ferrule_python PRIVATE ferrule)
set_target_properties(ferrule_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                                INSTALL_RPATH "$ORIGIN")

install(TARGETS ferrule_python LIBRARY DESTINATION ferrule COMPONENT python)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_native.pyi" DESTINATION ferrule COMPONENT python)
