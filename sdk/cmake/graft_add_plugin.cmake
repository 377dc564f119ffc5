# graft_add_plugin(NAME SOURCE... [KEEP_LOADED])
#
# Builds NAME.so, which holds the part NAME and any parts named NAME.*. Give KEEP_LOADED to a
# plugin that starts threads, because unloading it would crash them.
function(graft_add_plugin name)
  cmake_parse_arguments(PARSE_ARGN arg KEEP_LOADED "" "")
  add_library(${name} MODULE ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE graft::sdk)
  # A scan for C++ modules would slow each rebuild, and with Clang it needs clang-scan-deps.
  set_target_properties(${name} PROPERTIES
    PREFIX "" CXX_VISIBILITY_PRESET hidden CXX_SCAN_FOR_MODULES OFF)
  # Hidden visibility alone still exports GNU-unique symbols, which pin a library in memory.
  target_link_options(${name} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map" "LINKER:-z,defs")
  if(arg_KEEP_LOADED)
    target_link_options(${name} PRIVATE "LINKER:-z,nodelete")
  endif()
endfunction()
