# Writes `output`, a C++ source that defines spec::embedded_files() with the given files of the source tree.
function(trawl_embed output)
  set(entries "")
  foreach(path IN LISTS ARGN)
    file(READ "${path}" content)
    file(RELATIVE_PATH name "${TRAWL_ROOT}" "${path}")
    string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"sv},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "orchestrator/spec/embedded.h"
const std::map<std::string, std::string_view>& trawl::spec::embedded_files() {
  using namespace std::literals;
  static const std::map<std::string, std::string_view> files = {@entries@};
  return files;
}
]])
endfunction()
