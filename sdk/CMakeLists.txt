add_library(graft_sdk INTERFACE)
add_library(graft::sdk ALIAS graft_sdk)
set_target_properties(graft_sdk PROPERTIES EXPORT_NAME sdk)
target_compile_features(graft_sdk INTERFACE cxx_std_20)
target_include_directories(graft_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
include(cmake/graft_add_plugin.cmake)

install(TARGETS graft_sdk EXPORT graft)
install(DIRECTORY include/ DESTINATION include)

# find_package(graft) works alike on an installation and on the build tree.
include(CMakePackageConfigHelpers)
set(package lib/cmake/graft)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package}/graft-config-version.cmake
  COMPATIBILITY SameMinorVersion)
foreach(file graft-config.cmake graft_add_plugin.cmake graft_add_test.cmake plugin.map)
  configure_file(cmake/${file} ${PROJECT_BINARY_DIR}/${package}/${file} COPYONLY)
endforeach()
export(EXPORT graft NAMESPACE graft:: FILE ${PROJECT_BINARY_DIR}/${package}/graft-targets.cmake)
install(EXPORT graft NAMESPACE graft:: DESTINATION ${package} FILE graft-targets.cmake)
install(DIRECTORY cmake/ DESTINATION ${package})
install(FILES ${PROJECT_BINARY_DIR}/${package}/graft-config-version.cmake DESTINATION ${package})

# For `graft new`.
file(GLOB templates RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS templates/*/*)
foreach(file IN LISTS templates)
  configure_file(${file} ${PROJECT_BINARY_DIR}/lib/graft/${file} COPYONLY)
endforeach()
install(DIRECTORY templates DESTINATION lib/graft)
