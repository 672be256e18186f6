#include "common/os/clock.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/store.h"

namespace trawl::cli {
namespace {

constexpr double kPauseInFollowUp = 20;

// If a follow-up job gives up, nothing comes after it. So it keeps trying for as long as it is left to run.
void advance_from_job(const store::SweepFolder& folder) {
  for (;; sleep_for(kPauseInFollowUp)) {
    try {
      return control::advance(folder, control::Reach::kFromJob);
    } catch (const std::runtime_error& error) {
      std::fprintf(stderr, "trawl: %s; trying again\n", error.what());
    }
  }
}

Strings sweeps_to_advance(const store::Store& store, const std::optional<std::string>& name) {
  const store::Database database = store.open_database();
  return name ? Strings{store::find_sweep(database, name)} : store::list_unfinished_sweeps(database);
}

int run_advance(const Arguments& arguments) {
  const store::Store store = chosen_store(arguments);
  if (arguments.has("from-job")) {
    advance_from_job(store.own_sweep(arguments.first().value_or("")));
    return kSuccess;
  }
  int status = kSuccess;
  for (const auto& id : sweeps_to_advance(store, arguments.first())) {
    try {
      control::advance(store.own_sweep(id), control::Reach::kAllClusters);
    } catch (const Failure& failure) {
      fmt::print(stderr, "trawl: sweep {}: {}\n", id, failure.what());
      status = kFailure;
    }
  }
  return status;
}

}  // namespace

CommandSpec advance_command() {
  return {
      "advance",
      "[SWEEP]",
      "make one pass and return, for cron",
      "Reads the scheduler and the journals, submits what is due, and returns. With no SWEEP it does so for\n"
      "every unfinished sweep. It prints nothing unless something is wrong, and leaves alone a sweep whose\n"
      "controller is alive.",
      {{"from-job", nullptr, "for the jobs that 'controller: job' submits"}},
      run_advance};
}

}  // namespace trawl::cli
