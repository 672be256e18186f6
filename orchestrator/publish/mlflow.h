#pragma once

#include <memory>

#include "orchestrator/publish/service.h"
#include "orchestrator/publish/tracker.h"

namespace trawl::publish {

// The server and the credentials are those that MLflow's own client would use.
std::unique_ptr<Tracker> make_mlflow(const spec::Sweep& sweep, const std::optional<std::string>& experiment,
                                     const RetryPolicy& retries);

}  // namespace trawl::publish
