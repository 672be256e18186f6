# Built with the tests, but never run by ctest: see docs/benchmarks.md.
add_executable(trawl-loader-probe loader_probe.cpp)
target_link_libraries(trawl-loader-probe PRIVATE trawl_worker_data)
