hearth_module(cli hearth_server hearth_service hearth_chat hearth_engine hearth_hub hearth_tokenizer hearth_formats
              hearth_grammar CLI11::CLI11 PkgConfig::EDIT PkgConfig::UTF8PROC)

add_executable(hearth main.cpp)
target_link_libraries(hearth PRIVATE hearth_cli)
set_target_properties(hearth PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
