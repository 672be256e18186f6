// Copies, unpacks and prepares a data set on this node's own disk.
#pragma once

#include <functional>

#include "common/records/job_folder.h"

namespace trawl::runner {

// As a site's `local_disk` names it.
fs::path local_disk_at(const std::string& typed);
// `keep_going` is asked several times a second. Programs print to `log`. Throws.
void stage_into(const fs::path& folder, const Staging& staging, const fs::path& cwd, const File& log,
                const std::function<bool()>& keep_going);

}  // namespace trawl::runner
