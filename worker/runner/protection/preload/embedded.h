#pragma once

#include <string_view>

namespace trawl::protection {

// The bytes of the preloaded library, which trawl-runner carries so that it stays one file.
std::string_view preload_library();

}  // namespace trawl::protection
