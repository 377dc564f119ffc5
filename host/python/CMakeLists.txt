find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module NumPy)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

# Offered only once it can be built, so that choosing a better Python later still turns it on.
if(nanobind_folder)
  option(GRAFT_PYTHON "Build the Python package" ON)
elseif(GRAFT_PYTHON)
  message(FATAL_ERROR "GRAFT_PYTHON needs Python 3.10 or newer with its headers (on Debian, "
    "python3-dev), nanobind and NumPy. Choose one with -DPython_EXECUTABLE=.")
endif()
if(NOT GRAFT_PYTHON)
  return()
endif()

find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder} NO_DEFAULT_PATH)
nanobind_add_module(graft_python NOMINSIZE NB_SUPPRESS_WARNINGS module.cpp numpy_bridge.cpp)
target_link_libraries(graft_python PRIVATE graft_tools Python::NumPy)

# PYTHONPATH=build/python gives the package as a wheel has it.
set(package ${PROJECT_BINARY_DIR}/python/graft)
set_target_properties(graft_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  *.py graft/*.py graft/*.pyi graft/py.typed)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${package}/../${source} SYMBOLIC)
endforeach()

# In a wheel, the package's folder is the installation prefix.
if(SKBUILD)
  install(TARGETS graft_python LIBRARY DESTINATION .)

  # The notices of nanobind, and of the hash map inside it, which has one only in its source.
  file(GLOB notice ${NB_DIR}-*.dist-info/licenses/LICENSE)
  install(FILES ${notice} RENAME nanobind DESTINATION share/doc/graft/licenses)
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
  string(REGEX MATCH "^[^#]*" notice "${header}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map "${notice}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/robin-map DESTINATION share/doc/graft/licenses)
endif()
