if(HEARTH_TESTS)
  enable_testing()
  add_library(hearth_test_support INTERFACE)
  target_include_directories(hearth_test_support INTERFACE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(hearth_test_support INTERFACE HEARTH_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
  target_link_libraries(hearth_test_support INTERFACE GTest::gmock GTest::gtest_main)
endif()

# hearth_module(NAME libraries...) turns the current folder into the library hearth_NAME. Beside the code,
# *_test.cpp files become the program NAME_test and *_bench.cpp files the program NAME_bench.
function(hearth_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
  file(GLOB benches CONFIGURE_DEPENDS *_bench.cpp)
  list(FILTER sources EXCLUDE REGEX "(_test|_bench|_fuzz|/main)\\.cpp$")

  add_library(hearth_${name} STATIC ${sources})
  target_include_directories(hearth_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(hearth_${name} PUBLIC ${ARGN})

  if(HEARTH_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_link_libraries(${name}_test PRIVATE hearth_${name} hearth_test_support)
    # Test bodies gain nothing from optimization, and GoogleTest's macros compile three times faster without.
    target_compile_options(${name}_test PRIVATE -O0)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
  if(HEARTH_TESTS AND benches)
    add_executable(${name}_bench EXCLUDE_FROM_ALL ${benches})
    target_link_libraries(${name}_bench PRIVATE hearth_${name} benchmark::benchmark_main)
  endif()
endfunction()
