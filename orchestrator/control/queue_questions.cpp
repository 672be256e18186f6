#include "orchestrator/control/queue_questions.h"

#include <cmath>

#include "common/error.h"
#include "common/os/clock.h"
#include "orchestrator/plan/waits.h"
#include "orchestrator/remote/remote_call.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::control {
namespace {

// Enough for a p90, and a large cluster's month would be a million.
constexpr std::size_t kMostWaitsInAGroup = 1000;

Json ask_there(const spec::Site& site, const std::string& kind, Json details, Patience patience) {
  write_field(details, "patience", patience);
  details["site"] = site;
  details["site"]["ssh"] = "";
  return Json::parse(remote::remote_call({site}, kind, details, {}, patience));
}

// Of two records of one attempt, the earlier in the list.
store::Waits latest_of_each_group(store::Waits waits) {
  const auto attempt = [](const store::Wait& wait) { return std::tie(wait.eligible, wait.job_id); };
  std::ranges::stable_sort(waits, std::greater(), attempt);
  const auto is_same = [&](const auto& one, const auto& other) { return attempt(one) == attempt(other); };
  waits.erase(std::unique(waits.begin(), waits.end(), is_same), waits.end());
  std::map<plan::WaitGroup, std::size_t> counts;
  store::Waits latest;
  for (const store::Wait& wait : waits) {
    if (++counts[plan::wait_group(wait)] <= kMostWaitsInAGroup) latest.push_back(wait);
  }
  return latest;
}

}  // namespace

store::Waits import_waits(const store::Store& store, const spec::Site& site, double since,
                          Patience patience) {
  // Refuses a newer or closed store before the scheduler is kept busy.
  if (store.exists()) store.open_database();
  const store::Waits earlier = store::read_imported_waits(store.folder(), site.name);
  store::Waits listed =
      site.is_remote() ? ask_there(site, "import-waits", {{"since", since}}, patience).get<store::Waits>()
                       : latest_of_each_group(scheduler::make_scheduler({}, site)->past_waits(
                             since, patience.value_or(scheduler::kHistoryTimeLimit)));
  store::Waits all = listed;
  std::ranges::copy(earlier, std::back_inserter(all));
  store.create();
  store::write_imported_waits(store.folder(), site.name, latest_of_each_group(all));
  return listed;
}

std::vector<StartEstimate> estimate_starts(const spec::Site& site, const std::vector<store::JobPlanned>& jobs,
                                           Patience patience) {
  if (site.is_remote()) return ask_there(site, "estimate", {{"jobs", jobs}}, patience);
  const auto scheduler = scheduler::make_scheduler({}, site);
  const TemporaryFolder scratch;
  const JobFolder folder(scratch.path());
  std::vector<StartEstimate> estimates;
  const double deadline = steady_time() + patience.value_or(HUGE_VAL);
  for (store::JobPlanned job : jobs) {
    const double pause = estimates.empty() ? 0 : site.submit_interval;
    const double time_limit = std::min(scheduler::kCommandTimeLimit, deadline - steady_time() - pause);
    if (time_limit <= 0) {
      estimates.push_back({.problem = "there was no time to ask; add --estimate"});
      continue;
    }
    sleep_for(pause);
    job.job = "trawl-estimate";
    write_file(folder.script(), scheduler::render_job_script({}, {site}, job, folder, "true"));
    try {
      estimates.push_back({scheduler->estimate_wait(folder.script(), time_limit)});
    } catch (const Failure& failure) {
      estimates.push_back({.problem = failure.what()});
    }
  }
  return estimates;
}

}  // namespace trawl::control
