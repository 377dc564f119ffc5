find_library(RE2_LIBRARY re2 REQUIRED)
target_link_libraries(generic PRIVATE ${RE2_LIBRARY})
