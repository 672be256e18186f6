# Settings shared by the whole project and by the worker when it is built alone.
include_guard(GLOBAL)

get_filename_component(TRAWL_ROOT "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(NOT CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns falsely about std::string (its bug 105329).
  add_compile_options(-Wno-restrict)
endif()
include_directories("${TRAWL_ROOT}")

option(TRAWL_UNITY "Compile many files to a unit, which makes a full build several times faster" ON)

# Compiles each folder of a target, with its subfolders, as one unit. Library headers cost far more than our own
# code does, and their templates are then instantiated once. With AS_ONE_UNIT, all of its folders share one unit.
function(trawl_compile_by_folder target)
  cmake_parse_arguments(PARSE_ARGV 1 option AS_ONE_UNIT "" "")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TRAWL_UNITY} UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(path "${source}" ABSOLUTE)
    file(RELATIVE_PATH path "${CMAKE_CURRENT_SOURCE_DIR}" "${path}")
    string(REGEX MATCH "^[a-z_]+/" folder "${path}")
    string(REPLACE "/" "" folder "${folder}")
    if(option_AS_ONE_UNIT OR NOT folder)
      set(folder all)
    endif()
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
endfunction()
