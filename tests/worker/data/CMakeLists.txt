# A program of its own, so that the loader's tests do not wait for LibTorch to load.
find_package(GTest REQUIRED)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(worker_data_tests ${sources})
trawl_compile_by_folder(worker_data_tests)
target_compile_options(worker_data_tests PRIVATE -O0)
target_link_libraries(worker_data_tests
  PRIVATE trawl_worker_data JPEG::JPEG ZLIB::ZLIB GTest::gmock GTest::gtest_main)
gtest_discover_tests(worker_data_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
