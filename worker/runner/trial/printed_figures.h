// Takes figures from what a trial prints, by the patterns of workload.metrics.
#pragma once

#include <set>

#include "common/records/job_folder.h"
#include "common/text/output_pattern.h"
#include "worker/runner/trial/events.h"

namespace trawl::runner {

class PrintedFigures {
 public:
  // It reads what the log gains from now on.
  PrintedFigures(const WorkItem& work, const TrialOrder& trial, const File& log);

  // Whether rates come from here, and not from step events.
  bool gives_steps() const;
  bool has_seen(const std::string& metric) const { return seen_.contains(metric); }
  // For a rate that is printed in steps, notes in `reported` what a step holds. `first_rank` has what the
  // reporter saw.
  void size_steps(Reported& reported, const Reported& first_rank, bool has_read_params) const;
  // With `is_over`, a last line needs no line end.
  void read_more(Reported& reported, bool is_over = false);

 private:
  void take_line(std::string line, Reported& reported, std::vector<double>& rates);

  std::map<std::string, OutputPattern> patterns_;
  std::set<std::string> seen_;
  const WorkItem& work_;
  const TrialOrder& trial_;
  const File& log_;
  const std::int64_t begin_;
  std::int64_t offset_;
  double last_rate_seen_;
};

}  // namespace trawl::runner
