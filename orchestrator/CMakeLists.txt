include("${TRAWL_ROOT}/cmake/Embed.cmake")
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS "${TRAWL_ROOT}/templates/*" "${TRAWL_ROOT}/deploy/sites/*.yaml"
  "${TRAWL_ROOT}/worker/python/src/*.py" "${TRAWL_ROOT}/worker/python/src/*.bash"
  "${TRAWL_ROOT}/sweeps/own_program.py" "${TRAWL_ROOT}/docs/reference/measurements.md"
  # So that 'trawl build-worker' needs no checkout.
  "${TRAWL_ROOT}/worker/base/*" "${TRAWL_ROOT}/worker/data/*" "${TRAWL_ROOT}/worker/models/*" "${TRAWL_ROOT}/worker/train/*")
foreach(path worker/CMakeLists.txt cmake/Conventions.cmake cmake/Torch.cmake common/protocol.h common/named_enum.h
             common/builtin/workload.h common/builtin/data.h common/error.h common/json.h)
  list(APPEND embedded "${TRAWL_ROOT}/${path}")
endforeach()
include("${TRAWL_ROOT}/cmake/ChartJs.cmake")
trawl_find_chartjs(chartjs)
if(chartjs)
  list(APPEND embedded FOREIGN chart.min.js "${chartjs}")
endif()
trawl_embed("${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp" ${embedded})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "cli/main\\.cpp$")
add_library(trawl_orchestrator STATIC ${sources} "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
target_link_libraries(trawl_orchestrator
  PUBLIC trawl_common
  PRIVATE Boost::program_options SQLiteCpp yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})
target_include_directories(trawl_orchestrator SYSTEM PRIVATE "${TRAWL_CURL_HEADERS}")
trawl_compile_by_folder(trawl_orchestrator)

add_executable(trawl cli/main.cpp)
target_link_libraries(trawl PRIVATE trawl_orchestrator)
