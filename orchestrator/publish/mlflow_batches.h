// A run as the bodies of MLflow's runs/log-batch, within that service's limits.
#pragma once

#include "orchestrator/publish/run.h"

namespace trawl::publish {

// The last tag to be sent.
inline constexpr const char* kDigestTag = "trawl.digest";

// As `params`, `metrics` and `tags`.
Json mlflow_contents(const Run& run);

// Takes out the parameters and points that a run already has. `held` is its `data`, from runs/get.
void drop_what_is_held(Json& contents, const Json& held);

std::vector<Json> split_into_batches(const Json& contents);

}  // namespace trawl::publish
