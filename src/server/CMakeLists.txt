hearth_module(server hearth_service OpenSSL::Crypto Boost::headers)
target_compile_definitions(hearth_server PUBLIC HEARTH_VERSION="${PROJECT_VERSION}")
# The engine's work dwarfs this folder's, and its templates compile in half the time this way.
target_compile_options(hearth_server PRIVATE $<$<CONFIG:Release>:-O1>)

# The chat page's files, as string literals for page.cpp.
file(GLOB page_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page page/*)
set(literals "")
foreach(name ${page_files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} content)
  string(APPEND literals "{\"/${name}\", R\"hearth(${content})hearth\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@literals@" @ONLY)
target_include_directories(hearth_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
