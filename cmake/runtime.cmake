# GCC 16 is often installed beside an older system, and a Python process may have loaded any
# libstdc++. So Graft needs only GCC 12's, and each binary holds the few newer functions that it
# calls. The locales, the streams and the exceptions stay in the process's one shared library.
# tests/install/test_binaries.py names any function that is missing here.
block()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
    OUTPUT_VARIABLE archive OUTPUT_STRIP_TRAILING_WHITESPACE)

  # A member must share no state with other binaries. atomic.o has a table of waiting threads, so
  # one binary must not wake another's: that is why a run polls its std::stop_token.
  set(members atomic.o string-inst.o)
  add_custom_command(OUTPUT ${members} DEPENDS ${archive}
    COMMAND ${CMAKE_AR} x ${archive} ${members}
    COMMAND ${CMAKE_STRIP} --strip-debug ${members})
  add_library(graft_runtime STATIC cmake/runtime.cpp ${members})
endblock()

link_libraries($<BUILD_LOCAL_INTERFACE:graft_runtime>)
add_link_options(LINKER:--exclude-libs,libgraft_runtime.a,--gc-sections)
