# What trawl and trawl-runner need. The worker finds its own, so that it can be built alone.
find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG QUIET COMPONENTS program_options)
# Only its headers: the library is loaded at run time.
find_path(TRAWL_CURL_HEADERS curl/curl.h)
find_package(fmt 9 CONFIG QUIET)
find_package(nlohmann_json 3.11 CONFIG QUIET)
find_package(SQLiteCpp CONFIG QUIET)
find_package(yaml-cpp CONFIG QUIET)

set(missing)
foreach(package Boost fmt nlohmann_json SQLiteCpp yaml-cpp)
  if(NOT ${package}_FOUND)
    list(APPEND missing ${package})
  endif()
endforeach()
if(NOT TRAWL_CURL_HEADERS)
  list(APPEND missing "libcurl's headers")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  list(APPEND missing "GCC 12 or later")
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR
    " To compile trawl, this machine still needs: ${missing}.\n"
    " Without root, conda-forge has all of it. Run this, and then install again:\n"
    "     micromamba create -n trawl -c conda-forge python pip cxx-compiler cmake ninja libboost-devel libcurl fmt "
    "sqlitecpp yaml-cpp nlohmann_json\n"
    "     micromamba activate trawl\n"
    " Or install a wheel, which needs no compiler. docs/guides/install.md says how to get one.")
endif()

# It has been header-only since 1.76. Before that, its archive spares every start the loading of ICU.
if(Boost_VERSION VERSION_LESS 1.76)
  find_library(TRAWL_BOOST_REGEX NAMES libboost_regex.a boost_regex REQUIRED)
endif()
# Its target has had a namespace only since 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
