// What a result was measured with. Only named facts are taken: the environment may hold secrets.
#pragma once

#include "common/os/files.h"
#include "worker/runner/telemetry/gpus.h"

namespace trawl::runner {

// The node that this attempt runs on, the software that its job loaded, and trawl's version.
Json describe_node();
Json describe_gpus(const std::vector<Gpu>& gpus);
// "lustre", "nfs4", "ext4". Null if the path does not exist.
Json file_system_type(const fs::path& path);

}  // namespace trawl::runner
