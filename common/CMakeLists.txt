file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(trawl_common STATIC ${sources})
target_link_libraries(trawl_common PUBLIC Boost::headers fmt::fmt-header-only nlohmann_json::nlohmann_json Threads::Threads
                      PRIVATE ${TRAWL_BOOST_REGEX})
target_compile_definitions(trawl_common PUBLIC TRAWL_VERSION="${PROJECT_VERSION}")
trawl_compile_by_folder(trawl_common)
