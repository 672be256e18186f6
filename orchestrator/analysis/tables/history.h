// The best rate for each model, machine and commit, over many sweeps.
#pragma once

#include "orchestrator/analysis/results/configurations.h"

namespace trawl::analysis {

// A flat row (docs/guides/history.md).
struct HistoryRow {
  std::string model;
  Mode mode = Mode::kTrain;
  std::string cluster;
  std::string gpu;
  // These are facts of provenance, which a program may report in any form.
  Json hardware;
  Json commit;
  Json dirty;
  Json torch;
  // GPUs, or without them ranks.
  int devices = 0;
  std::string sweep;
  // What follows is of the fastest configuration of all that share the above.
  std::optional<std::string> date;
  double samples_per_s = 0;
  std::optional<double> ci95_low;
  std::optional<double> ci95_high;
  std::optional<double> s_per_batch;
  std::string flags;
  std::string configuration;
  std::string trial_id;
  std::optional<std::string> imported_from;

  TRAWL_JSON(HistoryRow, model, mode, cluster, gpu, hardware, commit, dirty, torch, devices, sweep, date,
             samples_per_s, ci95_low, ci95_high, s_per_batch, flags, configuration, trial_id, imported_from)
};

inline const Strings kHistoryColumns = {"model",         "mode",     "cluster",   "gpu",          "hardware",
                                        "devices",       "commit",   "dirty",     "torch",        "date",
                                        "samples_per_s", "ci95_low", "ci95_high", "s_per_batch",  "flags",
                                        "configuration", "sweep",    "trial_id",  "imported_from"};

// From each sweep's configurations. Neither the rows' order nor their content depends on the order of the
// sweeps, or on the time.
std::vector<HistoryRow> benchmark_history(const std::vector<Source<plan::Configuration>>& sweeps);

}  // namespace trawl::analysis
