#include "orchestrator/control/queue_questions.h"

#include "common/error.h"
#include "orchestrator/plan/waits.h"
#include "orchestrator/remote/remote_call.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::control {
namespace {

// Enough for a p90, and a large cluster's month would be a million.
constexpr std::size_t kMostWaitsInAGroup = 1000;

Json ask_there(const spec::Site& site, const std::string& kind, Json details) {
  details["site"] = site;
  details["site"]["ssh"] = "";
  return Json::parse(remote::remote_call({site}, kind, details));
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

store::Waits import_waits(const store::Store& store, const spec::Site& site, double since) {
  // Refuses a newer or closed store before the scheduler is kept busy.
  if (store.exists()) store.open_database();
  const store::Waits earlier = store::read_imported_waits(store.folder(), site.name);
  store::Waits listed = site.is_remote()
                            ? ask_there(site, "import-waits", {{"since", since}}).get<store::Waits>()
                            : latest_of_each_group(scheduler::make_scheduler({}, site)->past_waits(since));
  store::Waits all = listed;
  std::ranges::copy(earlier, std::back_inserter(all));
  store.create();
  store::write_imported_waits(store.folder(), site.name, latest_of_each_group(all));
  return listed;
}

std::vector<StartEstimate> estimate_starts(const spec::Site& site,
                                           const std::vector<store::JobPlanned>& jobs) {
  if (site.is_remote()) return ask_there(site, "estimate", {{"jobs", jobs}});
  const auto scheduler = scheduler::make_scheduler({}, site);
  const TemporaryFolder scratch;
  const JobFolder folder(scratch.path());
  std::vector<StartEstimate> estimates;
  for (store::JobPlanned job : jobs) {
    job.job = "trawl-estimate";
    write_file(folder.script(), scheduler::render_job_script({}, {site}, job, folder, "true"));
    try {
      estimates.push_back({scheduler->estimate_wait(folder.script())});
    } catch (const Failure& failure) {
      estimates.push_back({.problem = failure.what()});
    }
  }
  return estimates;
}

}  // namespace trawl::control
