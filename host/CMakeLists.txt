file(GLOB sources CONFIGURE_DEPENDS
  check/*.cpp compiler/*.cpp ir/*.cpp loader/*.cpp messages/*.cpp optimize/*.cpp pipeline/*.cpp
  runtime/*.cpp session/*.cpp system/*.cpp tools/*.cpp)
add_library(graft_host SHARED ${sources})
add_library(graft::host ALIAS graft_host)
set_target_properties(graft_host PROPERTIES OUTPUT_NAME graft EXPORT_NAME host
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(graft_host
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(graft_host PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(graft_host
  PUBLIC graft::sdk
  PRIVATE Boost::headers nlohmann_json::nlohmann_json spdlog::spdlog TBB::tbb valijson
          ${CMAKE_DL_LIBS})
set_property(SOURCE loader/installation.cpp
  PROPERTY COMPILE_DEFINITIONS GRAFT_VERSION="${PROJECT_VERSION}")
if(GRAFT_SANITIZE STREQUAL thread)
  # Half of oneTBB is in its headers. This file reports the order of its tasks itself.
  set_property(SOURCE runtime/threads.cpp
    PROPERTY COMPILE_OPTIONS -fno-sanitize=thread -DGRAFT_THREAD_SANITIZER)
endif()

install(TARGETS graft_host EXPORT graft LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)

set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)  # So that an installation can be moved.
add_subdirectory(tools)
add_subdirectory(cli)
add_subdirectory(python)
