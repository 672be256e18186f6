# cpack: an archive and a .deb of the portable programs. The worker is in neither, since it is linked to one
# LibTorch; 'trawl build-worker' makes it where it is to run.
if(NOT TARGET trawl-portable)
  return()
endif()

# What NOTICES.md refers to. These are Debian's texts, and no package is made where they are missing.
set(linked libfmt-dev libsqlite3-dev libsqlitecpp-dev libyaml-cpp-dev nlohmann-json3-dev)
set(as_licence DESTINATION share/doc/trawl/licences COMPONENT portable EXCLUDE_FROM_ALL)
foreach(package IN LISTS linked)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package} ${as_licence})
endforeach()
execute_process(COMMAND dpkg-query --show "--showformat=\${source:Package} \${source:Version}\n" ${linked}
                OUTPUT_FILE "${CMAKE_BINARY_DIR}/linked-sources" ERROR_QUIET)
install(FILES "${CMAKE_BINARY_DIR}/linked-sources" RENAME SOURCES ${as_licence})

install(FILES LICENSE DESTINATION share/doc/trawl RENAME copyright COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES templates/completion/trawl.zsh DESTINATION share/zsh/vendor-completions RENAME _trawl
        COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PROJECT_CONFIG_FILE "${TRAWL_ROOT}/cmake/PackageContents.cmake")
set(CPACK_TRAWL_BUILD "${CMAKE_BINARY_DIR}")
set(CPACK_PACKAGE_DIRECTORY "${CMAKE_BINARY_DIR}/packages")
set(CPACK_PACKAGE_FILE_NAME trawl-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The trawl authors")
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_PACKAGE_DESCRIPTION "trawl runs staged benchmarks of a training program through Slurm or PBS,
and tells which GPU, loader settings and batch size finish soonest.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${TRAWL_PORTABLE_GLIBC})")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3, libcurl4 | libcurl3-gnutls, openssh-client, unzip")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
