#pragma once

#include <map>
#include <string>
#include <string_view>

namespace trawl::spec {

// The files that the build compiles into trawl, by their path in the source tree.
const std::map<std::string, std::string_view>& embedded_files();

inline std::string embedded_file(const std::string& path) { return std::string(embedded_files().at(path)); }

}  // namespace trawl::spec
