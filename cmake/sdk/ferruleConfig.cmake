# find_package(ferrule) defines the target ferrule::ferrule.
include("${CMAKE_CURRENT_LIST_DIR}/ferruleTargets.cmake")
