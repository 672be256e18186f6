cmake_minimum_required(VERSION 3.21)
project(trawl VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests and benchmarks" OFF)
set(TRAWL_TORCH_PREFIX "" CACHE PATH "The folder that holds LibTorch; without one, trawl-worker is not built")

include(cmake/Conventions.cmake)
include(cmake/Dependencies.cmake)
if(BUILD_TESTING)
  enable_testing()
endif()

add_subdirectory(common)
add_subdirectory(orchestrator)
add_subdirectory(worker/runner)
if(TRAWL_TORCH_PREFIX)
  add_subdirectory(worker)
endif()
