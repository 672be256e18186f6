// `trawl-worker pack`.
#pragma once

#include <string>
#include <vector>

namespace trawl::worker::data {

// `arguments` follow the word "pack". Prints its own help, progress and errors, and returns the exit status.
int pack_command(const std::vector<std::string>& arguments);

}  // namespace trawl::worker::data
