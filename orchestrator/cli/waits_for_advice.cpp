#include "orchestrator/cli/waits_for_advice.h"

#include <fmt/format.h>

#include <cmath>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/os/processes.h"
#include "orchestrator/analysis/advice/advice.h"
#include "orchestrator/analysis/results/past_waits.h"
#include "orchestrator/cli/chosen_sites.h"
#include "orchestrator/control/history_refresh.h"
#include "orchestrator/control/queue_questions.h"
#include "orchestrator/plan/forecast.h"
#include "orchestrator/remote/ssh.h"

namespace trawl::cli {
namespace {

constexpr double kPatienceForHistory = 3;
constexpr double kPatienceForEstimates = 8;

// A site holds commands and variables, so one in another user's store is never used unasked.
bool may_ask_unbidden(const StoredSweep& sweep) {
  try {
    store::Store(sweep.folder.store()).create();
    return !sweep.spec.imported_from;
  } catch (const std::exception&) {
    return false;
  }
}

// A refused login can count against the user, so only a connection that is already open is used.
std::vector<spec::Site> sites_open_to_questions(const StoredSweep& sweep, Strings& notes) {
  if (!may_ask_unbidden(sweep)) return {};
  std::vector<spec::Site> sites = sites_with_queues(sweep.spec);
  std::erase_if(sites, [&](const spec::Site& site) {
    if (!site.ask_queue) return true;
    if (!site.is_remote() || remote::Ssh(site).is_connected()) return false;
    notes.push_back(
        fmt::format("The queue of {} was not asked, because no connection to it is open. Add --estimate to "
                    "log in and ask.",
                    site.name));
    return true;
  });
  return sites;
}

void freshen_history(const StoredSweep& sweep, const spec::Site& site, Strings& notes) {
  auto refresh = control::start_history_refresh(this_program(), sweep.folder, site);
  if (refresh && !refresh->wait_for(kPatienceForHistory)) {
    notes.push_back(
        fmt::format("The past waits of {} are still being imported. Ask again in a minute.", site.name));
  } else if (const auto problem = control::history_refresh_problem(sweep.folder.store(), site.name)) {
    notes.push_back(fmt::format("The past waits of {} could not be imported: {}", site.name, *problem));
  }
}

struct KeptEstimates {
  double time = 0;
  Json jobs;
  std::vector<control::StartEstimate> estimates;

  TRAWL_JSON(KeptEstimates, time, jobs, estimates)
};

// The same question is put to a scheduler at most once in the site's poll_interval.
std::vector<control::StartEstimate> recent_estimates(const fs::path& store, const spec::Site& site,
                                                     const std::vector<store::JobPlanned>& jobs,
                                                     bool keeps_answer) {
  const fs::path file = store::imported_waits_file(store, site.name).replace_extension(".estimates");
  KeptEstimates kept;
  try {
    if (fs::exists(file)) kept = Json::parse(read_file(file)).get<KeptEstimates>();
  } catch (const Json::exception&) {
    kept = {};
  }
  if (kept.jobs != Json(jobs) || std::abs(wall_time() - kept.time) >= site.poll_interval) {
    kept.estimates = control::estimate_starts(site, jobs, kPatienceForEstimates);
    kept.jobs = jobs;
    kept.time = wall_time();
    if (keeps_answer) replace_file(file, dump(Json(kept)));
  }
  return kept.estimates;
}

void add_estimates(const spec::Site& site, const std::vector<store::JobPlanned>& jobs,
                   const std::vector<control::StartEstimate>& estimates, store::Waits& waits,
                   Strings& notes) {
  for (std::size_t i = 0; i < std::min(jobs.size(), estimates.size()); ++i) {
    store::Wait wait = plan::as_wait(site, jobs[i]);
    wait.source = store::wait_source::kEstimate;
    wait.seconds = estimates[i].wait_s.value_or(0);
    if (estimates[i].wait_s) {
      waits.push_back(wait);
    } else {
      notes.push_back(
          fmt::format("{} gave no estimate for {}: {}", site.name, wait.gpu, estimates[i].problem));
    }
  }
}

}  // namespace

store::Waits waits_for_advice(const StoredSweep& sweep, Asking asking, Strings& notes) {
  const bool insist = asking == Asking::kInsisting;
  const std::vector<spec::Site> sites =
      insist ? sites_with_queues(sweep.spec) : sites_open_to_questions(sweep, notes);
  for (const spec::Site& site : sites) freshen_history(sweep, site, notes);
  store::Waits waits = analysis::known_waits(sweep.database, sweep.folder.store());
  if (sites.empty()) return waits;

  auto jobs = analysis::jobs_under_advice(sweep.database, sweep.spec, waits);
  for (const spec::Site& site : sites) {
    const std::vector<store::JobPlanned>& its_jobs = jobs[site.name];
    if (its_jobs.empty() || !(insist || site.traits().estimates_starts)) continue;
    try {
      add_estimates(site, its_jobs,
                    insist
                        ? control::estimate_starts(site, its_jobs)
                        : recent_estimates(sweep.folder.store(), site, its_jobs, asking == Asking::kAsUsual),
                    waits, notes);
    } catch (const std::exception& error) {
      if (insist) throw;
      notes.push_back(fmt::format("{} gave no estimates: {}", site.name, error.what()));
    }
  }
  return waits;
}

}  // namespace trawl::cli
