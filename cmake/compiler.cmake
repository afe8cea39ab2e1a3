set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Only an explicit FMA may fuse: results must not depend on what the optimizer chose in each code path.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno $<$<BOOL:${HEARTH_WERROR}>:-Werror>)
