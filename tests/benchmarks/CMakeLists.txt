# Built with the tests, but never run by ctest: see docs/internals/benchmarks.md. The tests in tests/worker/data use it too.
find_package(JPEG REQUIRED)
add_executable(trawl-loader-probe loader_probe.cpp)
target_link_libraries(trawl-loader-probe PRIVATE trawl_worker_data JPEG::JPEG)
