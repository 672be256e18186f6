# cmake --install. The components that are marked EXCLUDE_FROM_ALL are for Package.cmake. Nothing that is
# installed knows its prefix, so the whole folder can be moved.

# trawl looks beside its real self for the other programs, and for the portable ones that it sends over SSH.
# They are copied as they were linked, so they still find a conda environment's libraries.
install(DIRECTORY DESTINATION bin COMPONENT built)
install(PROGRAMS $<TARGET_FILE:trawl> $<TARGET_FILE:trawl-runner> DESTINATION libexec/trawl COMPONENT built)
install(PROGRAMS "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/trawl-worker" DESTINATION libexec/trawl COMPONENT built OPTIONAL)
foreach(program trawl trawl-runner trawl-worker)
  install(CODE "set(program ${program})" CODE [[
    set(bin "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin")
    if(EXISTS "${bin}/../libexec/trawl/${program}")
      file(CREATE_LINK ../libexec/trawl/${program} "${bin}/${program}" SYMBOLIC)
      list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/bin/${program}")
    endif()]] COMPONENT built)
  if(TARGET ${program}-portable)
    set(portable "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/portable/${program}")
    install(PROGRAMS "${portable}" DESTINATION libexec/trawl/portable COMPONENT built)
    install(PROGRAMS "${portable}" DESTINATION bin COMPONENT portable EXCLUDE_FROM_ALL)
  endif()
endforeach()

# For pip, when it builds from the source.
if(SKBUILD)
  set(folder "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}$<$<TARGET_EXISTS:trawl-portable>:/portable>")
  install(PROGRAMS "${folder}/trawl" "${folder}/trawl-runner" DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT wheel)
endif()

foreach(kind sweep site)
  set(schema "${CMAKE_BINARY_DIR}/${kind}.schema.json")
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:trawl>\" schema ${kind} OUTPUT_FILE \"${schema}.new\"
                                COMMAND_ERROR_IS_FATAL ANY)
                file(RENAME \"${schema}.new\" \"${schema}\")" COMPONENT shared)
  install(FILES "${schema}" DESTINATION share/trawl COMPONENT shared)
endforeach()

install(FILES templates/completion/trawl.bash DESTINATION share/bash-completion/completions RENAME trawl COMPONENT shared)
install(FILES templates/completion/trawl.zsh DESTINATION share/zsh/site-functions RENAME _trawl COMPONENT anywhere)
configure_file(deploy/packaging/modulefile.in modulefile @ONLY)
install(FILES "${CMAKE_BINARY_DIR}/modulefile" DESTINATION share/modulefiles/trawl RENAME ${PROJECT_VERSION}
        COMPONENT anywhere)

# Laid out as in the source, so that the manual's links hold.
install(FILES README.md CHANGELOG.md LICENSE NOTICES.md DESTINATION share/doc/trawl COMPONENT shared)
foreach(folder docs sweeps templates deploy/sites worker/python)
  install(DIRECTORY ${folder}/ DESTINATION share/doc/trawl/${folder} COMPONENT shared
          REGEX "/(\\.[^/]*|__pycache__|build|[^/]*\\.egg-info)$" EXCLUDE)
endforeach()
install(FILES worker/export_model.py DESTINATION share/doc/trawl/worker COMPONENT shared)
