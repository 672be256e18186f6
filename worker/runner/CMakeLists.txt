add_library(trawl_runner STATIC
  attempt.cpp events.cpp process_tree.cpp provenance.cpp shared_files.cpp signals.cpp staging.cpp trial.cpp verdict.cpp)
target_link_libraries(trawl_runner PUBLIC trawl_common)
trawl_compile_by_folder(trawl_runner)

add_executable(trawl-runner main.cpp)
target_link_libraries(trawl-runner PRIVATE trawl_runner)
