hearth_module(cpu hearth_plan)
set_source_files_properties(pack.cpp PROPERTIES COMPILE_OPTIONS -O3)
add_subdirectory(kernels)
target_link_libraries(hearth_cpu PRIVATE hearth_kernels)
