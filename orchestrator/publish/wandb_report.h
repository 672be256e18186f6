#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::publish {

// The spec of a report that compares throughput by GPU type and cluster. Its charts are queries, so they take
// in runs that are published later.
Json wandb_report(const spec::Sweep& sweep);

}  // namespace trawl::publish
