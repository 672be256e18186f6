file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/replay\\.cpp$")
add_library(trawl_fuzz_targets OBJECT ${sources})
target_link_libraries(trawl_fuzz_targets PUBLIC trawl_orchestrator trawl_runner trawl_worker_data)
target_compile_definitions(trawl_fuzz_targets PRIVATE TRAWL_SOURCE="${TRAWL_ROOT}"
                           TRAWL_SAMPLES="${TRAWL_ROOT}/tests/samples")
target_compile_options(trawl_fuzz_targets PRIVATE -O0)
trawl_compile_by_folder(trawl_fuzz_targets)

add_executable(trawl-fuzz-replay replay.cpp)
target_link_libraries(trawl-fuzz-replay PRIVATE trawl_fuzz_targets)
target_compile_options(trawl-fuzz-replay PRIVATE -O0)
add_test(NAME FuzzTargets.SurviveTheirSeeds COMMAND trawl-fuzz-replay)

if(TRAWL_SANITIZE MATCHES "fuzzer")
  add_executable(trawl-fuzz)
  target_link_libraries(trawl-fuzz PRIVATE trawl_fuzz_targets -fsanitize=fuzzer)
endif()
