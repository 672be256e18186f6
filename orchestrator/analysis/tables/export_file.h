// Reading back what `trawl export --format json` wrote.
#pragma once

#include "common/json.h"
#include "common/os/files.h"

namespace trawl::analysis {

// Its rows, each with every field of a public result, and of the right type. It may be a pipe. Throws
// BadInput.
Json read_export(const fs::path& file);

// One such row, checked and filled in. Throws BadInput, with the cause alone.
Json checked_result(Json row);
// Throws BadInput, with the cause alone, unless they can be those of a trial. Any may be missing.
void check_resources(const Json& resources);

}  // namespace trawl::analysis
