// Reading back what `trawl export --format json` wrote.
#pragma once

#include "common/json.h"
#include "common/os/files.h"
#include "orchestrator/store/trials.h"

namespace trawl::importing {

// It may be a pipe. Throws BadInput.
std::vector<store::Trial> read_export(const fs::path& file);

// One of its rows, checked and filled in. Throws BadInput, with the cause alone.
store::Trial checked_result(Json row);
// Throws BadInput, with the cause alone, unless they can be those of a trial. Any may be missing.
void check_resources(const Json& resources);

}  // namespace trawl::importing
