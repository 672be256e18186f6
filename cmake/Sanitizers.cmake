# For the presets `address` and `thread` (docs/internals/testing.md).
set(TRAWL_SANITIZE "" CACHE STRING "What to pass to -fsanitize")
if(NOT TRAWL_SANITIZE)
  return()
endif()

add_compile_options(-fsanitize=${TRAWL_SANITIZE} -O1 -g1 -fno-omit-frame-pointer)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${TRAWL_SANITIZE})

add_library(trawl_sanitizer_options OBJECT "${TRAWL_ROOT}/tests/sanitizer_options.cpp")
target_compile_definitions(trawl_sanitizer_options PRIVATE TRAWL_REPORTS="${CMAKE_BINARY_DIR}/reports")
link_libraries($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<TARGET_OBJECTS:trawl_sanitizer_options>>)
