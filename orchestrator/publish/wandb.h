// Publishing to Weights & Biases.
#pragma once

#include <memory>

#include "orchestrator/publish/tracker.h"
#include "orchestrator/publish/wandb_api.h"

namespace trawl::publish {

std::unique_ptr<Tracker> make_wandb(const spec::Sweep& sweep, WandbApi api);

}  // namespace trawl::publish
