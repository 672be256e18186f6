// What becomes of a job's unfinished trials once the scheduler is done with it.
#pragma once

#include "orchestrator/plan/context.h"

namespace trawl::plan {

// Nothing while the job's last results may still show up.
store::Records settle_job(const Context& context, const store::JobState& job);

// Of open trials, or of pointers to them.
template <typename Trials>
Strings ids_of(const Trials& trials) {
  Strings ids;
  std::ranges::transform(trials, std::back_inserter(ids), &store::OpenTrial::id);
  return ids;
}

}  // namespace trawl::plan
