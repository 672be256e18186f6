# trawl and trawl-runner as static programs in bin/portable, which run on any Linux of this architecture with
# nothing installed. These are what is sent to a cluster behind SSH. They need static archives, as Debian has.
option(TRAWL_PORTABLE "Also link static programs, if the archives for that are there" ON)

set(archives)
foreach(name SQLiteCpp sqlite3 yaml-cpp boost_program_options)
  find_library(TRAWL_ARCHIVE_${name} NAMES "lib${name}.a")
  list(APPEND archives "${TRAWL_ARCHIVE_${name}}")
endforeach()

add_custom_target(portable ALL)
if(NOT TRAWL_PORTABLE OR archives MATCHES "NOTFOUND" OR TRAWL_SANITIZE)
  return()
endif()

function(trawl_link_portable program library)
  set(target ${program}-portable)
  add_executable(${target} $<TARGET_OBJECTS:${program}>)
  # By file, since the targets would bring their shared libraries along. The linker warns of dlopen, which
  # these never call: SQLite has no extensions here, and a static runner asks nvidia-smi in place of NVML.
  target_link_libraries(${target} PRIVATE -static -s $<TARGET_FILE:${library}> $<TARGET_FILE:trawl_common> ${ARGN}
                        ${TRAWL_BOOST_REGEX} -Wl,--wrap=dlopen,--defsym=__wrap_dlopen=0)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${program} LINKER_LANGUAGE CXX
                        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/portable")
  add_dependencies(${target} ${program})
  add_dependencies(portable ${target})
endfunction()

trawl_link_portable(trawl trawl_orchestrator ${archives})
trawl_link_portable(trawl-runner trawl_runner $<TARGET_FILE:trawl_protection> $<TARGET_FILE:trawl_common>)
