// A file that the user named for a command's output.
#pragma once

#include <functional>
#include <ostream>

#include "common/os/files.h"

namespace trawl {

// The old file stays whole until the new one is, whatever goes wrong, and hands on its permissions. A
// symbolic link keeps pointing at it. What cannot be replaced, such as a FIFO or /dev/stdout, is written to.
void write_output_file(const fs::path& path, const std::function<void(std::ostream&)>& write);

}  // namespace trawl
