// Turning a scheduler's history of other people's jobs into waits.
#pragma once

#include "orchestrator/spec/site/site.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/waits.h"

namespace trawl::scheduler {

struct Period {
  double since = 0;
  double now = 0;
};

struct PastJob {
  std::string id;
  store::AttemptObserved attempt;
  std::optional<double> walltime;
  int nodes = 1;
  int gpu_count = 0;
  // What may tell which type of GPU it asked for: Slurm's name for it, and its constraint or PBS's select.
  std::string gres;
  std::string features;
};

// 0 for anything but a plausible count.
int count_in(const std::string& text);
// Nothing unless it can be a date or a job's length.
std::optional<double> plausible_seconds(std::optional<double> seconds);

bool waits_for_own_limit(const spec::Site& site, const store::AttemptObserved& attempt);

// Leaves out jobs that were never eligible, or were so before the period, since of those only the slow ones
// are listed. Of an array it keeps the first task, as the others waited for that.
store::Waits waits_of(const std::vector<PastJob>& jobs, const spec::Site& site, Period period);

}  // namespace trawl::scheduler
