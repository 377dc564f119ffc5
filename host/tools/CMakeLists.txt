# What the command line and the tests both need, built on the host's public interface.
add_library(graft_tools STATIC compare.cpp elements.cpp random_inputs.cpp)
target_include_directories(graft_tools PUBLIC ${PROJECT_SOURCE_DIR}/host)
target_link_libraries(graft_tools PUBLIC graft::host)
