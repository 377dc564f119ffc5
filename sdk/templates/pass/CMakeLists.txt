cmake_minimum_required(VERSION 4.4)
set(CMAKE_BUILD_TYPE "" CACHE STRING "Unoptimised, a pass rebuilds sooner")
project(@LIBRARY@ LANGUAGES CXX)

find_package(graft @VERSION@ REQUIRED)
graft_add_plugin(@LIBRARY@ plugin.cpp)
target_precompile_headers(@LIBRARY@ PRIVATE <graft/pass.h>)

enable_testing()
# `inspect` lists each pass with its time, and then its rewrites.
graft_add_test(fires @LIBRARY@ inspect model.graft MATCHES "@PART@ +[0-9.]+ .?s +[1-9]")
graft_add_test(keeps-results @LIBRARY@ verify model.graft)
