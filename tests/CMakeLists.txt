find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(graft_test_support STATIC ${support_sources})
target_include_directories(graft_test_support
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/host)
target_link_libraries(graft_test_support PUBLIC graft_tools GTest::gmock GTest::gtest_main)
target_compile_options(graft_test_support PUBLIC -O0)

# One program for each folder of *_test.cpp files: tests/plugins/passes gives passes_test.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  if(NOT TARGET ${name}_test)
    add_executable(${name}_test)
    set_target_properties(${name}_test PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
    target_link_libraries(${name}_test PRIVATE graft_test_support)
    add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
    include(${folder}/dependencies.cmake OPTIONAL)
  endif()
  target_sources(${name}_test PRIVATE ${source})
endforeach()

graft_add_plugin(planted host/cli/planted.cpp)
target_compile_options(planted PRIVATE -O0)
set_target_properties(planted PROPERTIES LIBRARY_OUTPUT_DIRECTORY planted)

add_subdirectory(fuzz)
