target_include_directories(${name} SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
