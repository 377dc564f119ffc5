# graft_add_test(NAME PLUGIN ARGUMENT... [MATCHES REGEX])
#
# Adds a test that runs `graft ARGUMENT...` in the current source folder, with its pipeline.json and
# the target PLUGIN. It passes if the command succeeds or, with MATCHES, if its output matches.
function(graft_add_test name plugin)
  cmake_parse_arguments(PARSE_ARGN arg "" MATCHES "")
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND graft::cli ${arg_UNPARSED_ARGUMENTS}
      --pipeline pipeline.json --plugins $<TARGET_FILE_DIR:${plugin}>)
  if(arg_MATCHES)
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${arg_MATCHES}")
  endif()
endfunction()
