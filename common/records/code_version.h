// Which version of the user's code a trial runs.
#pragma once

#include "common/json.h"
#include "common/os/files.h"

namespace trawl {

// `git_commit` and `git_dirty`. Both are null outside a repository, or with no git.
Json describe_code(const fs::path& folder);

}  // namespace trawl
