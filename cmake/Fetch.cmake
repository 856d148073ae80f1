# Installs a set of packages from packages.toml into the user's cache, and gives its folder.
# `way_out` tells the user what to do instead, should that fail.
function(ferrule_fetch name out_prefix way_out)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  set(script "${PROJECT_SOURCE_DIR}/cmake/fetch.py")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
               "${script}" "${PROJECT_SOURCE_DIR}/cmake/packages.toml")
  execute_process(COMMAND "${Python_EXECUTABLE}" "${script}" ${name}
                  OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not fetch ${name}. That takes the network, and the build requirements "
                        "of pyproject.toml in ${Python_EXECUTABLE}. Or ${way_out}.")
  endif()
  set(${out_prefix} "${prefix}" PARENT_SCOPE)
endfunction()
