cmake_minimum_required(VERSION 4.4)
project(speech LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # Or Clang would need clang-scan-deps.

find_package(graft 0.1 REQUIRED)
add_executable(speech speech.cpp)
target_link_libraries(speech PRIVATE graft::host)
