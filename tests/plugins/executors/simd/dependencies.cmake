find_package(hwy REQUIRED)
target_link_libraries(${name}_test PRIVATE hwy::hwy)
