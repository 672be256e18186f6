// Sending trawl itself to a cluster to do one thing there. The cluster needs nothing but bash and tar.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::remote {

// What the other side finds in its folder, beside the programs.
inline constexpr const char* kRemoteCallFile = "call.json";
inline constexpr const char* kCopiedCode = "code";

// Runs `trawl remote-call KIND FOLDER` on the cluster with `details` in FOLDER, and returns what it printed.
// The cluster's `copy` is taken from `source`. It may ask for a second factor, unless it is given
// `unattended_limit`, a time limit. Throws BadInput or Failure, as the other side did.
std::string remote_call(const spec::Cluster& cluster, const std::string& kind, const Json& details,
                        const fs::path& source = {}, std::optional<double> unattended_limit = std::nullopt);

}  // namespace trawl::remote
