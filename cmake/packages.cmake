# What the wheel and the Debian packages need beyond the files that each folder installs.

# The notices of the libraries that are compiled in, or bundled in the wheel. spdlog brings fmt.
# Boost asks for none with object code, and Debian's notices leave out the Apache licence's text.
block()
  set(notices DESTINATION share/doc/graft/licenses OPTIONAL)
  list(REMOVE_ITEM library_packages libboost-dev)
  foreach(package IN LISTS library_packages ITEMS libfmt-dev)
    install(FILES /usr/share/doc/${package}/copyright RENAME ${package} ${notices})
  endforeach()
  install(FILES /usr/share/common-licenses/Apache-2.0 ${notices})
endblock()

# One package for each component, so that only those who want a back end get its libraries.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_PACKAGE_CONTACT "Graft's developers" CACHE STRING "The Maintainer of the Debian packages")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# A compiler's own libstdc++ may come first on the library path, and would name no package.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})

set(CPACK_DEBIAN_CORE_PACKAGE_NAME graft)
set(CPACK_DEBIAN_CORE_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_CORE_DESCRIPTION "The graft command, the library, its plugins and the SDK.")
set(CPACK_DEBIAN_DNNL_DESCRIPTION "The back end for oneDNN.")
set(CPACK_DEBIAN_DNNL_PACKAGE_DEPENDS "graft (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_OPENCL_DESCRIPTION "The back end for OpenCL devices.")
set(CPACK_DEBIAN_OPENCL_PACKAGE_DEPENDS "graft (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_OPENCL_PACKAGE_RECOMMENDS opencl-icd)
include(CPack)
