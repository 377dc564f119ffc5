# cmake -B build -Dgraft_DIR="$(graft --cmake-dir)" && cmake --build build
# graft inspect halves.graft --pipeline pipeline.json
cmake_minimum_required(VERSION 3.25)
project(acme LANGUAGES CXX)

find_package(graft 0.1 REQUIRED)
graft_add_plugin(acme acme.cpp)
