// Live progress on standard error: a line for each thing that happens, and on a terminal one that is redrawn.
#pragma once

#include <set>

#include "orchestrator/analysis/results/status.h"
#include "orchestrator/output/colour.h"

namespace trawl::output {

class Progress {
 public:
  explicit Progress(const spec::Sweep& sweep);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Reports what is new in `status`.
  void update(const store::Database& database, const analysis::SweepStatus& status);
  // Prints it, unless it has been printed before.
  void tell(const std::string& line, Tone tone = Tone::kPlain);
  void redraw(double now);

 private:
  void report_stage(const store::Database& database, const analysis::SweepStatus& status,
                    const analysis::ClusterStatus& cluster, int index);
  void report_jobs(const analysis::ClusterStatus& cluster);
  void tell_once(const std::string& key, const std::string& line, Tone tone = Tone::kPlain);
  void erase_status_line();

  std::set<std::string> told_;
  // Names the cluster, when there are several.
  std::string prefix_;
  std::vector<std::int64_t> planned_trials_;
  analysis::SweepStatus status_;
  bool drawn_ = false;
};

}  // namespace trawl::output
