# The two install components: "python" is the importable package, and "sdk" is the C SDK.

# The library, with what must travel beside it.
function(ferrule_install_library component library_folder license_folder)
  install(TARGETS ferrule ${ARGN} LIBRARY DESTINATION ${library_folder} COMPONENT ${component})
  install(DIRECTORY licenses/ DESTINATION ${license_folder} COMPONENT ${component})
  if(FERRULE_ONEDNN_LIBRARY)
    install(PROGRAMS "${FERRULE_ONEDNN_LIBRARY}" DESTINATION ${library_folder}
            COMPONENT ${component})
    install(DIRECTORY "${FERRULE_ONEDNN_LICENSES}/" DESTINATION ${license_folder}/onednn
            COMPONENT ${component})
  endif()
endfunction()

# python/ adds the extension and its stubs. In a wheel, scikit-build-core adds the Python sources.
if(FERRULE_PYTHON)
  ferrule_install_library(python ferrule ferrule/licenses)
  if(NOT SKBUILD)
    install(DIRECTORY python/ferrule DESTINATION . COMPONENT python PATTERN __pycache__ EXCLUDE)
  endif()
endif()

# No file of the SDK names its own folder, so it can be moved.
ferrule_install_library(sdk lib share/licenses/ferrule EXPORT ferrule)
install(DIRECTORY capi/include/ DESTINATION include COMPONENT sdk)
install(FILES examples/run_model.c docs/c-reference.md DESTINATION share/doc/ferrule COMPONENT sdk)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(ferruleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT ferrule NAMESPACE ferrule:: FILE ferruleTargets.cmake
        DESTINATION lib/cmake/ferrule COMPONENT sdk)
install(FILES cmake/sdk/ferruleConfig.cmake "${PROJECT_BINARY_DIR}/ferruleConfigVersion.cmake"
        DESTINATION lib/cmake/ferrule COMPONENT sdk)

configure_file(cmake/sdk/ferrule.pc.in ferrule.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ferrule.pc" DESTINATION lib/pkgconfig COMPONENT sdk)
