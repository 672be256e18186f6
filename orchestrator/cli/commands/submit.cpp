#include <fmt/format.h>

#include "orchestrator/cli/follow.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/sweep_file.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/output/table.h"
#include "orchestrator/store/records.h"

namespace trawl::cli {
namespace {

// A stage that the sweep can do without may be refused first, and the sweep then goes on for a moment.
bool report_rejections(const analysis::SweepStatus& status) {
  bool all_well = true;
  for (const analysis::ClusterStatus& cluster : status.clusters) {
    const auto rejected =
        std::ranges::find(cluster.jobs, store::JobState::kRejected, &store::JobSummary::state);
    if (rejected == cluster.jobs.end()) continue;
    const bool some_are_queued =
        std::ranges::any_of(cluster.jobs, [](const auto& job) { return job.job_id.has_value(); });
    fmt::print(stderr, "trawl: {} rejected {}: {}\n", cluster.name,
               some_are_queued ? "a job" : "every job so far",
               output::one_line(rejected->reason.value_or("")));
    all_well = all_well && some_are_queued;
  }
  return all_well;
}

int run_submit(const Arguments& arguments) {
  const bool as_json = arguments.has("json");
  const StoredSweep sweep = watch_sweep(submit_sweep_file(arguments, as_json ? stderr : stdout));
  if (as_json)
    print_json({{"id", sweep.spec.id}, {"name", sweep.spec.name}, {"store", sweep.folder.store().string()}});
  if (const auto status = sweep.status(); !report_failed_clusters(status) || !report_rejections(status))
    return kFailure;
  if (control::was_interrupted()) return report_interruption(sweep.folder);
  if (!as_json) {
    fmt::print("{} Follow it with: trawl status --watch\n", control::describe_how_it_goes_on(sweep.folder));
  }
  return kSuccess;
}

}  // namespace

CommandSpec submit_command() {
  return {"submit",
          "SWEEP.yaml",
          "start a sweep and return at once",
          "Checks a sweep, submits its first jobs and returns. A detached controller runs the later stages.\n"
          "The sweep and trawl's programs are copied into the store, so later edits do not change it.",
          {kClusterOption, kSetOption, kReuseOption, kJsonOption},
          run_submit,
          true,
          true};
}

}  // namespace trawl::cli
