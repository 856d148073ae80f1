# interop_demo: a headless renderer that runs a model on its own frames.

add_executable(interop_demo EXCLUDE_FROM_ALL gpu.c main.c renderer.c draw.spirv check.spirv)
target_include_directories(interop_demo SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(interop_demo PRIVATE
                       "$<TARGET_PROPERTY:ferrule_settings,INTERFACE_COMPILE_OPTIONS>")
target_link_libraries(interop_demo PRIVATE ferrule ${CMAKE_DL_LIBS})

foreach(name draw check)
  add_custom_command(OUTPUT ${name}.spirv
                     COMMAND "${glslc}" -mfmt=num "${CMAKE_CURRENT_SOURCE_DIR}/${name}.comp"
                             -o ${name}.spirv
                     DEPENDS ${name}.comp frame.glsl VERBATIM)
endforeach()

# The linter reads these, so every build makes them.
add_custom_target(interop_demo_shaders ALL DEPENDS draw.spirv check.spirv)
add_dependencies(interop_demo interop_demo_shaders)
