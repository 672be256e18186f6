// The best rate for each model, machine and commit, over many sweeps.
#pragma once

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::analysis {

// The fields of its rows (docs/history.md).
inline const Strings kHistoryColumns = {"model",         "mode",     "cluster",   "gpu",          "hardware",
                                        "devices",       "commit",   "dirty",     "torch",        "date",
                                        "samples_per_s", "ci95_low", "ci95_high", "s_per_batch",  "flags",
                                        "configuration", "sweep",    "trial_id",  "imported_from"};

// Flat rows, from each sweep's public results. Neither their order nor their content depends on the order of
// the sweeps, or on the time.
Json benchmark_history(const std::vector<RowSource>& sweeps);

}  // namespace trawl::analysis
