add_library(hearth_kernels STATIC)
target_link_libraries(hearth_kernels PRIVATE hearth_formats)
# Tiles rely on full unrolling in every kind of build.
# With these two sanitizers, each set takes minutes to compile, and the first cannot see into mapped memory anyway.
target_compile_options(hearth_kernels PRIVATE -O3 -fno-sanitize=address,undefined)

function(instruction_set source)
  target_sources(hearth_kernels PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

instruction_set(portable.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  instruction_set(avx2.cpp ${avx2})
  instruction_set(avx_vnni.cpp ${avx2} -mavxvnni)
  instruction_set(avx512.cpp ${avx2} -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  instruction_set(neon.cpp -march=armv8.2-a+dotprod)
endif()
