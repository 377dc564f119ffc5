target_link_libraries(generic PRIVATE ${RE2_LIBRARY})
