# Builds with Graft, or alone: cmake -B build -Dgraft_DIR="$(graft --cmake-dir)"
cmake_minimum_required(VERSION 4.4)
project(graft-dnnl LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(graft 0.1 REQUIRED)
endif()

# oneDNN's own package file would also demand OpenCL's headers.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(DNNL_LIBRARY libdnnl.so.2)
find_package(OpenMP QUIET)
if(NOT DNNL_INCLUDE_DIR OR NOT DNNL_LIBRARY OR NOT OpenMP_CXX_FOUND)
  message(STATUS "Skipping the dnnl back end: it needs oneDNN 2 (libdnnl-dev) and OpenMP")
  return()
endif()

# OpenMP's threads outlive every model, so their code must stay mapped.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
graft_add_plugin(dnnl ${sources} KEEP_LOADED)
target_compile_features(dnnl PRIVATE cxx_std_23)
target_include_directories(dnnl SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(dnnl PRIVATE graft::common ${DNNL_LIBRARY} ${OpenMP_CXX_LIBRARIES})
install(TARGETS dnnl DESTINATION lib/graft/plugins COMPONENT dnnl)
