# The headers that the command, the module and the tests use beyond the host's public interface.
add_library(graft_tools INTERFACE)
target_include_directories(graft_tools INTERFACE ${PROJECT_SOURCE_DIR}/host)
target_link_libraries(graft_tools INTERFACE graft::host)
