// Staying with a sweep in the foreground.
#pragma once

#include "orchestrator/cli/stored_sweep.h"

namespace trawl::cli {

struct Following {
  bool show_progress = true;
  // Seconds after which to leave the sweep to a detached controller.
  std::optional<double> patience;
  // Whether to stay for GPU types that the stages have gone on without.
  bool awaits_late_gpus = true;
};

// Stays with a sweep until it has finished, and is its controller whenever it has none. False if the user, or
// the end of patience, cut that short; the sweep then carries on detached.
bool follow(StoredSweep& sweep, const Following& following);

// For a command that was interrupted, and has handed the sweep over. Says so, and returns the exit status.
int report_interruption(const store::SweepFolder& folder);

// Follows it with progress, prints the result and returns the exit status.
int follow_to_result(const store::SweepFolder& folder, bool as_json);

void warn_if_it_ends_with_this_job(const store::SweepFolder& folder);

}  // namespace trawl::cli
