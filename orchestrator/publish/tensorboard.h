#pragma once

#include <memory>

#include "orchestrator/publish/tracker.h"

namespace trawl::publish {

// A run is the folder SWEEP/STAGE/CLUSTER/GPU/TRIAL under `folder`.
std::unique_ptr<Tracker> make_tensorboard(const fs::path& folder);

}  // namespace trawl::publish
