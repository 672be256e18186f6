// What the site charges for a job.
#pragma once

#include "orchestrator/spec/site/site.h"
#include "orchestrator/store/records.h"

namespace trawl::plan {

// For an hour, in the site's unit.
struct Charge {
  double total = 0;
  // The parts, of which a site may count only the largest.
  double gpus = 0;
  double cpus = 0;
  double mem = 0;
};

// Nothing if the site's prices do not cover it.
std::optional<Charge> hourly_charge(const spec::Site& site, const store::JobPlanned& job);

}  // namespace trawl::plan
