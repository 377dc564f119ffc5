# `./dev fuzz` builds these. Other build trees list them too, so that clang-tidy sees their sources.
add_library(graft_fuzz_support OBJECT EXCLUDE_FROM_ALL
  harness.cpp text_mutator.cpp wire_mutator.cpp)
target_link_libraries(graft_fuzz_support PUBLIC graft_tools)
add_dependencies(graft_fuzz_support graft_plugins)

set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
add_custom_target(graft_fuzzers)
foreach(name onnx graphdef text npy run)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE graft_fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(graft_fuzzers fuzz_${name})
endforeach()
target_sources(fuzz_npy PRIVATE
  ${PROJECT_SOURCE_DIR}/host/cli/npy.cpp ${PROJECT_SOURCE_DIR}/host/cli/files.cpp)
target_compile_definitions(fuzz_run PRIVATE
  RARE_SAMPLES="${PROJECT_SOURCE_DIR}/tests/properties/rare.samples")
