add_library(trawl_common STATIC
  files.cpp job_folder.cpp journal.cpp paths.cpp placeholders.cpp processes.cpp rate.cpp subprocess.cpp text.cpp units.cpp)
target_link_libraries(trawl_common PUBLIC Boost::headers fmt::fmt-header-only nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(trawl_common PUBLIC TRAWL_VERSION="${PROJECT_VERSION}")
trawl_compile_by_folder(trawl_common)
