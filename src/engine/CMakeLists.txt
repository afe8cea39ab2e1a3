hearth_module(engine hearth_cache hearth_cpu hearth_draft hearth_models hearth_sampling)

if(HEARTH_TESTS)
  add_executable(dump_logits ${PROJECT_SOURCE_DIR}/tests/tools/dump_logits.cpp)
  target_link_libraries(dump_logits PRIVATE hearth_engine)
  set_target_properties(dump_logits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
