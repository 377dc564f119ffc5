# Each folder KIND/NAME is the plugin NAME. It sees the SDK and common/, and nothing of the host.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/graft/plugins)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(graft_plugin_common STATIC ${common_sources})
add_library(graft::common ALIAS graft_plugin_common)
set_target_properties(graft_plugin_common PROPERTIES EXPORT_NAME common)
target_include_directories(graft_plugin_common PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/graft-common>)
target_link_libraries(graft_plugin_common PUBLIC graft::sdk)
install(TARGETS graft_plugin_common EXPORT graft ARCHIVE DESTINATION lib)
install(DIRECTORY common DESTINATION include/graft-common FILES_MATCHING PATTERN *.h)

add_custom_target(graft_plugins)
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true
  frontends/* ops/* passes/* layouts/* executors/*)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  # A folder with a CMakeLists.txt is a project of its own, which also builds alone against an
  # installed Graft. It makes and installs the target NAME, unless its library is missing.
  file(GLOB own_project CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
  if(own_project)
    add_subdirectory(${folder})
    if(TARGET ${name})
      add_dependencies(graft_plugins ${name})
    endif()
    continue()
  endif()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  graft_add_plugin(${name} ${sources})
  target_include_directories(${name} PRIVATE ${folder})
  target_link_libraries(${name} PRIVATE graft_plugin_common)
  add_dependencies(graft_plugins ${name})
  install(TARGETS ${name} DESTINATION lib/graft/plugins)
  include(${folder}/dependencies.cmake OPTIONAL)
endforeach()

if(GRAFT_SANITIZE)
  return()
endif()
# The plain loops that pay for the time that the compiler takes to vectorise them.
set_source_files_properties(
  common/convert.cpp common/strided.cpp executors/generic/basic/arithmetic.cpp
  executors/generic/basic/axis_scan.cpp executors/generic/basic/logic.cpp
  executors/generic/basic/reduction.cpp executors/generic/basic/unary.cpp
  executors/generic/network/matrix.cpp executors/generic/network/resize.cpp
  executors/generic/network/quantization.cpp executors/generic/special/placing.cpp
  executors/generic/basic/generating.cpp executors/ml/features.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
