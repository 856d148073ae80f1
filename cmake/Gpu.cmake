# What the Vulkan and OpenCL backends need in order to compile.

target_compile_definitions(ferrule_settings INTERFACE FER_WITH_GPU=1)
include(Shaders)
