# The tests of trawl and trawl-runner. The worker adds its own, and tests/end_to_end runs under pytest.
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp orchestrator/*.cpp runner/*.cpp)
add_executable(trawl_tests ${sources})
target_link_libraries(trawl_tests PRIVATE trawl_orchestrator trawl_runner GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(trawl_tests PRIVATE TRAWL_SOURCE="${TRAWL_ROOT}" TRAWL_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_compile_options(trawl_tests PRIVATE -O0)
trawl_compile_by_folder(trawl_tests AS_ONE_UNIT)

# Run by a test with few seeds, and by a benchmark with many.
add_executable(trawl-search-probe benchmarks/search_probe.cpp)
target_link_libraries(trawl-search-probe PRIVATE trawl_runner)

# Stand-ins for the GPU makers' drivers, for machines that have none.
find_path(TRAWL_LEVEL_ZERO_HEADERS level_zero/zes_api.h)
set(makers nvidia amd)
if(TRAWL_LEVEL_ZERO_HEADERS)
  list(APPEND makers intel)
endif()
foreach(maker IN LISTS makers)
  add_library(fake_${maker} SHARED end_to_end/fake_${maker}.cpp)
  set_target_properties(fake_${maker} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  # Python loads it too, and has no sanitizer's runtime.
  target_compile_options(fake_${maker} PRIVATE -fno-sanitize=all)
endforeach()

add_subdirectory(fuzz)

set(time_limit 120)
if(TRAWL_SANITIZE)
  set(time_limit 900)
endif()
gtest_discover_tests(trawl_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT ${time_limit} ENVIRONMENT "RC_PARAMS=seed=1")
