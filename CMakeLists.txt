cmake_minimum_required(VERSION 3.25)
project(graft VERSION 0.1.0 LANGUAGES CXX)

option(GRAFT_TESTS "Build the tests" OFF)
option(GRAFT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${GRAFT_WERROR})
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)

# The build tree has the layout of an installation, so the host finds plugins and pipelines alike.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_subdirectory(sdk)
add_subdirectory(host)
add_subdirectory(plugins)
add_subdirectory(configs)
if(GRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
