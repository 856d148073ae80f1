# Emscripten's Clang and C library, without emcc, whose JavaScript runtime js-wasm/src replaces.
# `make wasm` fetches them, and links build/wasm/toolchain to their folder.
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}/../../build/wasm/toolchain" toolchain)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(CMAKE_SYSROOT "${toolchain}/emscripten/sysroot")
set(CMAKE_C_COMPILER "${toolchain}/bin/clang")
set(CMAKE_C_COMPILER_TARGET wasm32-unknown-emscripten)
set(CMAKE_EXECUTABLE_SUFFIX_C .wasm)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
