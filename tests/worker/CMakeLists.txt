# For test_*.py, which pytest runs. It needs no GoogleTest, which a GPU node may lack.
add_executable(trawl-train-probe train_probe.cpp)
target_link_libraries(trawl-train-probe PRIVATE trawl_worker_train JPEG::JPEG)
target_compile_options(trawl-train-probe PRIVATE -O1)
if(TRAWL_MPI)
  add_library(lossy-mpi MODULE lossy_mpi.cpp)
  target_link_libraries(lossy-mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(lossy-mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_dependencies(trawl-train-probe lossy-mpi)
endif()
if(TRAWL_PROBES_ONLY)
  return()
endif()
if(TRAWL_TORCH_OLD_ABI)
  message(WARNING "The worker's C++ tests are left out: GoogleTest cannot link with this LibTorch's pre-C++11 ABI.")
  return()
endif()

find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(data)

add_executable(worker_train_tests
  failures_test.cpp optimisations_test.cpp protocol_test.cpp reporting_test.cpp step_timer_test.cpp
  training_test.cpp)
target_link_libraries(worker_train_tests
  PRIVATE trawl_worker_train nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
target_compile_definitions(worker_train_tests PRIVATE TRAWL_WORKER_PROGRAM="$<TARGET_FILE:trawl-worker>")
add_dependencies(worker_train_tests trawl-worker)
trawl_compile_by_folder(worker_train_tests)
target_compile_options(worker_train_tests PRIVATE -O0)
gtest_discover_tests(worker_train_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
