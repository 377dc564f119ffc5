# find_package(graft) gives graft::host, graft::sdk, graft::common, graft::cli and two functions.
include(${CMAKE_CURRENT_LIST_DIR}/graft-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/graft_add_plugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/graft_add_test.cmake)
