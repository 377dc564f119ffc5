file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(graft_cli ${sources})
set_target_properties(graft_cli PROPERTIES OUTPUT_NAME graft EXPORT_NAME cli)
target_link_libraries(graft_cli
  PRIVATE graft_tools CLI11::CLI11 nlohmann_json::nlohmann_json ${MINIZIP_LIBRARY})
# Parsing arguments and printing JSON take no time to run, but long to optimise.
set_source_files_properties(main.cpp json_output.cpp PROPERTIES COMPILE_OPTIONS -O0)
file(GLOB tool_sources new_project.cpp stages.cpp verify/*.cpp view/*.cpp watch/*.cpp)
set_source_files_properties(${tool_sources} PROPERTIES COMPILE_OPTIONS -Og)

# The page of `graft view`, as one string literal.
foreach(file style.css layout.js drawing.js controls.js page.html)
  cmake_path(GET file STEM name)
  file(READ view/${file} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS view/${file})
endforeach()
file(CONFIGURE OUTPUT view/page.inc CONTENT "R\"page(${page})page\"" @ONLY)
set_property(SOURCE view/view.cpp
  PROPERTY COMPILE_DEFINITIONS GRAFT_PAGE="${CMAKE_CURRENT_BINARY_DIR}/view/page.inc")
target_include_directories(graft_cli PRIVATE .)

install(TARGETS graft_cli EXPORT graft RUNTIME DESTINATION bin)
