# trawl and trawl-runner in bin/portable, which need no library but glibc. These are what is sent to a cluster
# behind SSH. They are the ordinary programs' objects linked again, with static archives such as Debian has.
option(TRAWL_PORTABLE "Also link the portable programs, if the archives for that are there" ON)
set(TRAWL_PORTABLE_PREFIX "" CACHE PATH "A conda environment with GCC 12 and the sysroot of glibc 2.28")

set(archives)
foreach(name SQLiteCpp sqlite3 yaml-cpp boost_program_options)
  find_library(TRAWL_ARCHIVE_${name} NAMES "lib${name}.a")
  list(APPEND archives "${TRAWL_ARCHIVE_${name}}")
endforeach()

add_custom_target(portable ALL)
if(NOT TRAWL_PORTABLE OR archives MATCHES "NOTFOUND" OR TRAWL_SANITIZE)
  return()
endif()

# Newer headers than Debian 12's call for more symbols than old_glibc.cpp makes up for.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#include <string>
  static_assert(_GLIBCXX_RELEASE == 12 && __GLIBC_MINOR__ >= 32 && __GLIBC_MINOR__ <= 36);
  int main() {}" TRAWL_HEADERS_SUIT_OLD_GLIBC)

if(TRAWL_PORTABLE_PREFIX AND TRAWL_HEADERS_SUIT_OLD_GLIBC)
  set(TRAWL_PORTABLE_GLIBC 2.28)
  add_library(trawl_old_glibc OBJECT cmake/old_glibc.cpp)
  set(portable_shim trawl_old_glibc $<TARGET_OBJECTS:trawl_old_glibc>)
  set(driver "${TRAWL_PORTABLE_PREFIX}/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-g++")
  # GCC's own specs. Those that conda installs would make the programs look for libraries in its folder.
  set(specs "${CMAKE_BINARY_DIR}/portable.specs")
  execute_process(COMMAND "${driver}" -dumpspecs OUTPUT_FILE "${specs}" COMMAND_ERROR_IS_FATAL ANY)
  set(portable_linker "${driver}" "-specs=${specs}" $<TARGET_OBJECTS:trawl_old_glibc>)
else()
  execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE version)
  string(REGEX MATCH "[0-9.]+" TRAWL_PORTABLE_GLIBC "${version}")
  set(portable_linker "${CMAKE_CXX_COMPILER}")
  message(STATUS "The portable programs will need this machine's glibc, ${TRAWL_PORTABLE_GLIBC}, or a later one. "
                 "For 2.28, run deploy/setup on Debian 12 with micromamba, mamba or conda.")
endif()

# trawl_link_portable(PROGRAM LIBRARIES target... [ARCHIVES file...]). A custom command, since CMake links every
# target with the one compiler, and would bring the targets' shared libraries along.
function(trawl_link_portable program)
  cmake_parse_arguments(PARSE_ARGV 1 with "" "" "LIBRARIES;ARCHIVES")
  set(folder "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/portable")
  list(TRANSFORM with_LIBRARIES REPLACE ".+" "$<TARGET_FILE:\\0>")
  add_custom_command(OUTPUT "${folder}/${program}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND ${portable_linker} -o "${folder}/${program}" -s -static-libstdc++ -static-libgcc -pthread
            $<TARGET_OBJECTS:${program}> ${with_LIBRARIES} ${with_ARCHIVES} ${TRAWL_BOOST_REGEX} -ldl
    DEPENDS ${program} ${portable_shim}
    COMMENT "Linking the portable ${program}" VERBATIM)
  add_custom_target(${program}-portable DEPENDS "${folder}/${program}")
  add_dependencies(portable ${program}-portable)
endfunction()

trawl_link_portable(trawl LIBRARIES trawl_orchestrator trawl_common ARCHIVES ${archives})
trawl_link_portable(trawl-runner LIBRARIES trawl_runner trawl_protection trawl_common)
