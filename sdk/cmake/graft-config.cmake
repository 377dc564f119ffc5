# find_package(graft) gives graft::host, graft::sdk, graft::common and graft_add_plugin().
include(${CMAKE_CURRENT_LIST_DIR}/graft-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/graft_add_plugin.cmake)
