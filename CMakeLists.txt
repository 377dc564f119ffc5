cmake_minimum_required(VERSION 4.4)
project(graft VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "A neural-network compiler and runtime made of plugins")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Graft needs GCC 16, and ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer one, and start a fresh build folder.")
endif()

option(GRAFT_TESTS "Build the tests" OFF)
option(GRAFT_WERROR "Treat warnings as errors" OFF)
set(GRAFT_SANITIZE "" CACHE STRING "Instrument everything, for tests: address or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and the scan would read each file twice.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${GRAFT_WERROR})
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
if(GRAFT_SANITIZE)
  include(cmake/sanitizers.cmake)
endif()

# The build tree has the layout of an installation, so the host finds plugins and pipelines alike.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)
# CMake would pad a RUNPATH that it has to rewrite with empty entries: the current directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include(cmake/libraries.cmake)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  include(cmake/runtime.cmake)
endif()
add_subdirectory(sdk)
add_subdirectory(host)
add_subdirectory(plugins)
add_subdirectory(configs)
include(cmake/packages.cmake)
if(GRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
