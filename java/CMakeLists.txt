# ferrule_jni: the JNI glue, as a library beside libferrule.so. The install component "java" has both.

if(NOT FERRULE_GPU)
  message(FATAL_ERROR "The Java binding wraps the GPU APIs too. Turn FERRULE_GPU on.")
endif()

ferrule_generate(--jni generated_glue.c)
file(GLOB jni_sources CONFIGURE_DEPENDS native/*.c)
add_library(ferrule_jni MODULE EXCLUDE_FROM_ALL ${jni_sources} generated_glue.c)
target_include_directories(ferrule_jni PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(ferrule_jni PRIVATE ferrule Threads::Threads)
set_target_properties(ferrule_jni PROPERTIES INSTALL_RPATH "$ORIGIN")

if(ANDROID)
  # The NDK has its own jni.h. Newer phones load only libraries that are aligned to 16 KB pages.
  foreach(library ferrule ferrule_jni)
    target_link_options(${library} PRIVATE "LINKER:-z,max-page-size=16384"
                        "LINKER:--gc-sections,--pack-dyn-relocs=android")
  endforeach()
elseif(EXISTS "${FERRULE_JDK}/include/jni.h")
  target_include_directories(ferrule_jni SYSTEM PRIVATE "${FERRULE_JDK}/include"
                                                        "${FERRULE_JDK}/include/linux")
else()
  message(FATAL_ERROR "There is no include/jni.h in \"${FERRULE_JDK}\". Set FERRULE_JDK to a JDK.")
endif()

install(TARGETS ferrule ferrule_jni LIBRARY DESTINATION . COMPONENT java EXCLUDE_FROM_ALL)
if(FERRULE_ONEDNN_LIBRARY)
  install(FILES "${FERRULE_ONEDNN_LIBRARY}" DESTINATION . COMPONENT java EXCLUDE_FROM_ALL)
  install(DIRECTORY "${FERRULE_ONEDNN_LICENSES}/" DESTINATION licenses/onednn
          COMPONENT java EXCLUDE_FROM_ALL)
endif()
