// What a runner measures next among a stage's trials on one GPU type: those that it was given, those that a
// search chooses, and the close rivals again. docs/reference/searching.md gives the rules.
#pragma once

#include <deque>

#include "common/records/job_folder.h"
#include "common/search/adaptive_search.h"
#include "worker/runner/job/standings.h"

namespace trawl::runner {

struct Run {
  TrialOrder order;
  int number = 1;
  // Its swept values were chosen here.
  bool chosen = false;
  std::optional<Race> race;
  // If set, it is not started: this says why it would run out of memory.
  std::optional<std::string> skip_reason;
  bool checks_learning = false;
};

class TrialSelector {
 public:
  // `known` are the finished trials on the same GPU type. A fresh node has not run a trial yet.
  TrialSelector(const StageRules& rules, const std::string& gpu, std::deque<TrialOrder> open,
                const std::vector<KnownTrial>& known, bool node_is_fresh);

  std::optional<Run> next();
  // Makes the result's rate the mean of the trial's runs.
  void learn(const Run& run, TrialResult& result);
  // The blank trials that are left when next() gives nothing.
  const Strings& unused() const { return unused_; }

 private:
  void remember(const KnownTrial& trial);
  std::optional<std::string> reason_to_skip(const TrialOrder& order) const;
  bool is_allowed(const TrialOrder& blank, const Settings& swept) const;
  std::optional<Point> choose_point(const TrialOrder& blank);
  std::optional<Run> next_new_trial();
  std::optional<Run> next_repeat();

  const StageRules& rules_;
  std::deque<TrialOrder> open_;
  Strings unused_;
  Standings standings_;
  std::vector<KnownTrial> out_of_memory_;
  AdaptiveSearch search_;
  bool is_searching_ = true;
};

// The order with those values in place.
TrialOrder with_settings(TrialOrder order, const Settings& swept);

}  // namespace trawl::runner
