# Writes `output`, a C++ source that defines spec::embedded_files() with the given files of the source tree.
# Those after FOREIGN are from elsewhere, and go by the name that comes before each: FOREIGN name path ...
function(trawl_embed output)
  cmake_parse_arguments(PARSE_ARGV 1 option "" "" FOREIGN)
  set(pairs ${option_FOREIGN})
  foreach(path IN LISTS option_UNPARSED_ARGUMENTS)
    file(RELATIVE_PATH name "${TRAWL_ROOT}" "${path}")
    list(APPEND pairs "${name}" "${path}")
  endforeach()
  set(entries "")
  while(pairs)
    list(POP_FRONT pairs name path)
    file(READ "${path}" content)
    string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"sv},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  endwhile()
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "orchestrator/spec/embedded.h"
const std::map<std::string, std::string_view>& trawl::spec::embedded_files() {
  using namespace std::literals;
  static const std::map<std::string, std::string_view> files = {@entries@};
  return files;
}
]])
endfunction()
