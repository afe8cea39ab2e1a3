# Builds the kernel and engine tests for another processor architecture, to run under qemu-user. The host's copies of
# the libraries serve as headers only, so nothing of the other architecture but its compiler has to be installed.
cmake_minimum_required(VERSION 3.25)
project(hearth_cross LANGUAGES C CXX)

cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(HEARTH_TESTS ON)
include(${PROJECT_SOURCE_DIR}/cmake/compiler.cmake)
add_compile_definitions(FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL XXH_INLINE_ALL)
add_link_options(-static)

find_package(Threads REQUIRED)
foreach(library fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog PkgConfig::XXHASH benchmark::benchmark_main)
  add_library(${library} INTERFACE IMPORTED)
endforeach()
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
foreach(library gtest gtest_main gmock)
  target_compile_options(${library} PRIVATE -O0 -w)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/module.cmake)
foreach(folder base formats plan cache draft sampling models cpu engine)
  add_subdirectory(${PROJECT_SOURCE_DIR}/src/${folder} ${folder} EXCLUDE_FROM_ALL)
endforeach()
