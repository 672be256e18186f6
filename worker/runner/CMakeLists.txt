add_subdirectory(protection)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/runner/protection/")
add_library(trawl_runner STATIC ${sources})
target_link_libraries(trawl_runner PUBLIC trawl_protection PRIVATE ${CMAKE_DL_LIBS})
trawl_compile_by_folder(trawl_runner AS_ONE_UNIT)

add_executable(trawl-runner main.cpp)
target_link_libraries(trawl-runner PRIVATE trawl_runner)
