# An application's project, which knows only where the SDK is.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C CXX)

find_package(ferrule 0.1 CONFIG REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

add_executable(from_c run_model.c)
target_link_libraries(from_c PRIVATE ferrule::ferrule)

add_executable(from_cpp main.cpp)
target_link_libraries(from_cpp PRIVATE ferrule::ferrule)
