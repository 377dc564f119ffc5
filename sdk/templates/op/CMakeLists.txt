cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Kernels need optimising")
project(@LIBRARY@ LANGUAGES CXX)

find_package(graft @VERSION@ REQUIRED)
graft_add_plugin(@LIBRARY@ plugin.cpp)
target_precompile_headers(@LIBRARY@ PRIVATE <graft/executor.h> <graft/op.h>)

enable_testing()
graft_add_test(computes @LIBRARY@ run model.graft MATCHES "0.5, -4, 13.5")
