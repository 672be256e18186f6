find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(data)

add_executable(worker_train_tests failures_test.cpp protocol_test.cpp step_timer_test.cpp training_test.cpp)
target_link_libraries(worker_train_tests PRIVATE trawl_worker_train nlohmann_json::nlohmann_json)
target_compile_definitions(worker_train_tests PRIVATE TRAWL_WORKER_PROGRAM="$<TARGET_FILE:trawl-worker>")
add_dependencies(worker_train_tests trawl-worker)

foreach(tests worker_train_tests)
  # GoogleTest's headers are most of the compile time.
  trawl_compile_by_folder(${tests})
  target_compile_options(${tests} PRIVATE -O1)
  target_link_libraries(${tests} PRIVATE GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${tests} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endforeach()
