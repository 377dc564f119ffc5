# Instruments the whole build tree as GRAFT_SANITIZE asks. `./dev sanitize` and `./dev fuzz` use it.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "GRAFT_SANITIZE needs Clang. Choose it with -DCMAKE_CXX_COMPILER=clang++-22.")
endif()

if(GRAFT_SANITIZE STREQUAL address)
  set(runtime asan)
  set(sanitizers -fsanitize=address,undefined)
  # The checks left out are slow to compile, and AddressSanitizer sees most of what they would.
  add_compile_options(${sanitizers} -fno-sanitize=vptr,function,object-size -O1
    -fno-sanitize-recover=all -fsanitize-coverage=inline-8bit-counters,pc-table)
  add_compile_definitions(GRAFT_ADDRESS_SANITIZER _GLIBCXX_ASSERTIONS)
elseif(GRAFT_SANITIZE STREQUAL thread)
  set(runtime tsan)
  set(sanitizers -fsanitize=thread)
  add_compile_options(${sanitizers} -O0)
  # ThreadSanitizer does not see accesses of more than 16 bytes.
  add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
else()
  message(FATAL_ERROR "GRAFT_SANITIZE is \"${GRAFT_SANITIZE}\"; it can be address or thread.")
endif()
add_compile_options(-gline-tables-only -fno-omit-frame-pointer)

# Debian's oneDNN runs on GCC's OpenMP, and the back end only calls its library.
set(OpenMP_CXX_FLAGS -fopenmp=libgomp CACHE STRING "")
set(OpenMP_CXX_LIB_NAMES gomp CACHE STRING "")
find_library(OpenMP_gomp_LIBRARY libgomp.so.1)

# A shared runtime satisfies the plugins' `-z defs`, and Python can preload it.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.${runtime}-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET library PARENT_PATH library_folder)
add_link_options(${sanitizers} -shared-libsan LINKER:-rpath,${library_folder})
file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/sanitizer.so SYMBOLIC)
