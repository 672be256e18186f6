#include "common/os/paths.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/subprocess.h"

namespace trawl {

TypedPath::TypedPath(const std::string& text) : rest(text) {
  const std::string first = text.substr(0, text.find('/'));
  std::string name = first == "~" ? "HOME" : first.starts_with('$') ? first.substr(1) : "";
  if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
  if (!is_variable_name(name)) return;
  variable = name;
  rest = text.substr(first.size());
}

fs::path TypedPath::expand() const {
  if (variable.empty()) return rest;
  const auto value = environment_variable(variable);
  if (!value) throw BadInput(fmt::format("the path starts with ${0}, but {0} is not set", variable));
  return *value + rest;
}

bool is_archive(const fs::path& path) {
  const std::string name = lower_case(path.filename().string());
  return std::ranges::any_of(Strings{".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst", ".zip"},
                             [&](const std::string& ending) { return name.ends_with(ending); });
}

fs::path home_folder() { return environment_variable("HOME").value_or("/"); }

}  // namespace trawl
