cmake_minimum_required(VERSION 3.25)
project(hearth VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(HEARTH_TESTS "Build the tests and micro-benchmarks" ON)
option(HEARTH_WERROR "Treat warnings as errors" OFF)
option(HEARTH_FUZZ "Build the libFuzzer targets; needs clang" OFF)

include(cmake/compiler.cmake)
if(HEARTH_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/dependencies.cmake)
include(cmake/module.cmake)

# From the bottom up: a folder may use only those before it.
foreach(folder base formats tokenizer jinja hub plan cache draft sampling grammar models cpu chat engine service server cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()
