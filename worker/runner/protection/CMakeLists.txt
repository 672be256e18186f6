# With no library and no symbol versions, so that it loads into a program of any age.
add_library(trawl_preload MODULE preload/preload.cpp)
target_compile_options(trawl_preload PRIVATE -O2 -fvisibility=hidden -fno-exceptions -fno-stack-protector
                       -fno-sanitize=all -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_link_options(trawl_preload PRIVATE -nostdlib -s -fno-sanitize=all)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(trawl_protection STATIC ${sources})
target_link_libraries(trawl_protection PUBLIC trawl_common)
trawl_compile_by_folder(trawl_protection)

set(library "${CMAKE_CURRENT_BINARY_DIR}/libtrawl_preload.so")
target_sources(trawl_protection PRIVATE preload/embedded.cpp)
set_source_files_properties(preload/embedded.cpp PROPERTIES OBJECT_DEPENDS "${library}"
                            COMPILE_DEFINITIONS TRAWL_PRELOAD_FILE="${library}")
add_dependencies(trawl_protection trawl_preload)
