// The files that people write for trawl: sweeps, sites and job templates.
#pragma once

#include <optional>

#include "common/os/files.h"

namespace trawl::spec {

// Throws BadInput unless it is an ordinary file of at most `most_bytes`. `kind` is such as "a job template".
std::string read_written_file(const fs::path& path, std::string_view kind, std::int64_t most_bytes);

// Why the text cannot be stored as it is.
std::optional<std::string> encoding_error(const std::string& text);

}  // namespace trawl::spec
