find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(graft_cli ${sources})
set_target_properties(graft_cli PROPERTIES OUTPUT_NAME graft)
target_link_libraries(graft_cli PRIVATE graft_tools CLI11::CLI11 nlohmann_json::nlohmann_json)
# Parsing arguments and printing JSON take no time to run, but long to optimise.
set_source_files_properties(main.cpp json_output.cpp PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS graft_cli RUNTIME DESTINATION bin)
