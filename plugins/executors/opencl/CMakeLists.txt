# Builds with Graft, or alone: cmake -B build -DCMAKE_BUILD_TYPE=Release -Dgraft_DIR="$(graft --cmake-dir)"
cmake_minimum_required(VERSION 4.4)
project(graft-opencl LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(graft 0.1 REQUIRED)
endif()
find_package(OpenCL QUIET)
find_package(CLBlast CONFIG QUIET)
find_path(OPENCL_HPP_FOLDER CL/opencl.hpp)
if(NOT (OpenCL_FOUND AND CLBlast_FOUND AND OPENCL_HPP_FOLDER))
  message(STATUS "Skipping the opencl back end: it needs OpenCL, its C++ headers and CLBlast")
  return()
endif()

# A driver's threads and the shared contexts outlive every model.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
graft_add_plugin(opencl ${sources} KEEP_LOADED)
target_include_directories(opencl SYSTEM PRIVATE ${OPENCL_HPP_FOLDER})
target_compile_definitions(opencl PRIVATE
  CL_TARGET_OPENCL_VERSION=120 CL_HPP_TARGET_OPENCL_VERSION=120 CL_HPP_MINIMUM_OPENCL_VERSION=120)
target_compile_features(opencl PRIVATE cxx_std_23)
target_link_libraries(opencl PRIVATE graft::common OpenCL::OpenCL clblast)
install(TARGETS opencl DESTINATION lib/graft/plugins COMPONENT opencl)
