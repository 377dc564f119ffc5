# find_package(graft) gives graft::host, graft::sdk, graft::common, graft::cli and two functions.
if(CMAKE_VERSION VERSION_LESS 4.4)
  set(graft_FOUND FALSE)
  set(graft_NOT_FOUND_MESSAGE "Graft needs CMake 4.4, and this is ${CMAKE_VERSION}.")
  return()
endif()

# Found through the link /lib, an installation in /usr would look for its headers in /include.
file(REAL_PATH ${CMAKE_CURRENT_LIST_DIR} _graft_folder)
include(${_graft_folder}/graft-targets.cmake)
include(${_graft_folder}/graft_add_plugin.cmake)
include(${_graft_folder}/graft_add_test.cmake)
unset(_graft_folder)
