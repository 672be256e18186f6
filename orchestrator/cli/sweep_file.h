// What plan, submit and run share: they start from a sweep file.
#pragma once

#include "orchestrator/cli/command.h"
#include "orchestrator/plan/estimate.h"
#include "orchestrator/spec/sweep/sweep_reader.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::cli {

inline const Option kClusterOption = {"cluster", "SITE",
                                      "run there instead: local, a site file or a site's name (repeatable)"};
inline const Option kSetOption = {"set", "KEY=VALUE",
                                  "change the sweep, as in params.batch_size=64 (repeatable)"};

inline const Option kReuseOption = {"reuse", nullptr,
                                    "take the results of unchanged trials from earlier sweeps"};

struct CheckedSweep : spec::LoadedSweep {
  std::vector<plan::StageEstimate> estimates;
};

// Prints the warnings.
CheckedSweep check_sweep_file(const Arguments& arguments, bool submitting);
// Says on `messages` what was submitted, and to which store.
store::SweepFolder submit_sweep_file(const Arguments& arguments, std::FILE* messages);

}  // namespace trawl::cli
