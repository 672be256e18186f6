cmake_minimum_required(VERSION 3.21)
project(trawl VERSION 0.2.0 DESCRIPTION "Finds the fastest way to train on your machines and clusters" LANGUAGES CXX)

# pip is packing programs that deploy/package has built already.
if(SKBUILD AND TRAWL_UNPACKED_ARCHIVE)
  install(DIRECTORY "${TRAWL_UNPACKED_ARCHIVE}/bin/" DESTINATION "${SKBUILD_SCRIPTS_DIR}" USE_SOURCE_PERMISSIONS COMPONENT wheel)
  install(DIRECTORY "${TRAWL_UNPACKED_ARCHIVE}/share" DESTINATION "${SKBUILD_DATA_DIR}" COMPONENT wheel)
  return()
endif()

option(BUILD_TESTING "Build the tests and benchmarks" OFF)
set(TRAWL_TORCH_PREFIX "" CACHE PATH "The folder that holds LibTorch; without one, trawl-worker is not built")

include(cmake/Conventions.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)
if(BUILD_TESTING)
  enable_testing()
endif()

if(TRAWL_TORCH_PREFIX)
  add_subdirectory(worker)
elseif(BUILD_TESTING)
  # The loader and its tests need no LibTorch.
  add_subdirectory(worker/data)
  add_subdirectory(tests/worker/data)
endif()

# Unlike the worker, the rest mostly waits. Users build it on login nodes, and -O1 builds in far less time.
add_compile_options($<$<CONFIG:Release>:-O1>)
add_subdirectory(common)
add_subdirectory(orchestrator)
add_subdirectory(worker/runner)
include(cmake/Portable.cmake)
include(cmake/Install.cmake)
include(cmake/Package.cmake)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
