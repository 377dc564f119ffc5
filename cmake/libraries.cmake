# Finds the libraries that Graft cannot be built without, and names all that are missing at once.
find_package(Boost 1.74 QUIET CONFIG)
find_package(CLI11 QUIET)
find_package(hwy QUIET)
find_package(nlohmann_json QUIET)
find_package(spdlog QUIET)
find_package(TBB QUIET)
find_package(valijson QUIET)
find_package(ZLIB QUIET)  # For the headers that minizip's include.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
find_library(MINIZIP_LIBRARY minizip)
find_library(RE2_LIBRARY re2)

block(PROPAGATE library_packages)
  set(results
    Boost_FOUND CLI11_FOUND hwy_FOUND PROTOZERO_INCLUDE_DIR RE2_LIBRARY spdlog_FOUND TBB_FOUND
    valijson_FOUND nlohmann_json_FOUND MINIZIP_LIBRARY ZLIB_FOUND)
  set(library_packages
    libboost-dev libcli11-dev libhwy-dev libprotozero-dev libre2-dev libspdlog-dev libtbb-dev
    libvalijson-dev nlohmann-json3-dev libminizip-dev zlib1g-dev)
  set(missing "")
  foreach(result package IN ZIP_LISTS results library_packages)
    if(NOT ${result})
      string(APPEND missing " ${package}")
    endif()
  endforeach()
  if(missing)
    message(FATAL_ERROR "Graft needs libraries that were not found. On Debian, run:\n"
      "  sudo apt install${missing}\n"
      "Elsewhere, install your system's form of them, or add their prefix to CMAKE_PREFIX_PATH.")
  endif()
endblock()
