# What trawl and trawl-runner need. The worker finds its own, so that it can be built alone.
find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
# It has been header-only since 1.76. Before that, its archive spares every start the loading of ICU.
if(Boost_VERSION VERSION_LESS 1.76)
  find_library(TRAWL_BOOST_REGEX NAMES libboost_regex.a boost_regex REQUIRED)
endif()
# Only its headers: the library is loaded at run time.
find_path(TRAWL_CURL_HEADERS curl/curl.h REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(SQLiteCpp CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
# Its target has had a namespace only since 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
