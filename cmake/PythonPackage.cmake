# Completes the "python" install component, which is the importable package. python/ adds the
# native libraries and the generated files to it.

if(FERRULE_ONEDNN_LIBRARY)
  install(PROGRAMS "${FERRULE_ONEDNN_LIBRARY}" DESTINATION ferrule COMPONENT python)
  install(DIRECTORY "${FERRULE_ONEDNN_LICENSES}/" DESTINATION ferrule/licenses/onednn
          COMPONENT python)
endif()

# In a wheel, scikit-build-core copies the Python sources itself.
if(NOT SKBUILD)
  install(DIRECTORY python/ferrule DESTINATION . COMPONENT python PATTERN __pycache__ EXCLUDE)
endif()
