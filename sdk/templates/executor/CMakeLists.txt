cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Kernels need optimising")
project(@LIBRARY@ LANGUAGES CXX)

find_package(graft @VERSION@ REQUIRED)
graft_add_plugin(@LIBRARY@ plugin.cpp)
target_precompile_headers(@LIBRARY@ PRIVATE <graft/executor.h>)

enable_testing()
graft_add_test(claims @LIBRARY@ inspect model.graft --json MATCHES "\"executor\": \"@PART@\"")
graft_add_test(keeps-results @LIBRARY@ verify model.graft)
