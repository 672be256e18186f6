// What a runner measures next among a stage's trials on one GPU type: those that it was given, those that an
// adaptive search chooses, and then the leaders once more. docs/searching.md gives the rules.
#pragma once

#include <deque>

#include "common/records/job_folder.h"
#include "common/search/adaptive_search.h"

namespace trawl::runner {

struct Run {
  TrialOrder order;
  int number = 1;
  // Its swept values were chosen here.
  bool chosen = false;
  std::optional<Race> race;
  // If set, it is not started: this says why it would run out of memory.
  std::optional<std::string> skip_reason;
};

class TrialSelector {
 public:
  // `known` are the finished trials on the same GPU type. A fresh node has not run a trial yet.
  TrialSelector(const StageRules& rules, std::deque<TrialOrder> open, const std::vector<KnownTrial>& known,
                bool node_is_fresh);

  std::optional<Run> next();
  // Adds to the result what a comparison with the trial's first run shows.
  void learn(const Run& run, TrialResult& result);
  // The blank trials that are left when next() gives nothing.
  const Strings& unused() const { return unused_; }

 private:
  struct Leaders {
    const KnownTrial* best = nullptr;
    // The leanest within the tolerance of the best.
    const KnownTrial* winner = nullptr;
  };

  bool qualifies(const KnownTrial& trial) const {
    return !rules_.objective.disqualification(trial.order, trial.result);
  }
  void remember(const KnownTrial& trial);
  Leaders leaders() const;
  std::optional<std::string> reason_to_skip(const TrialOrder& order) const;
  std::optional<Point> choose_point(const TrialOrder& blank);
  std::optional<Race> race_for(const TrialOrder& order) const;
  const KnownTrial* held_back_by_order(const Leaders& ahead) const;
  const KnownTrial* next_to_remeasure();

  const StageRules& rules_;
  std::deque<TrialOrder> open_;
  Strings unused_;
  std::deque<KnownTrial> known_;
  std::vector<KnownTrial> out_of_memory_;
  AdaptiveSearch search_;
  bool is_searching_ = true;
  // Where this selector's own results begin among the known.
  std::size_t first_own_ = 0;
  // The trial that may have met colder caches than those after it.
  std::optional<std::size_t> first_on_node_;
  bool node_is_fresh_;
  int leaders_remeasured_ = 0;
  const bool has_work_;
};

// The order with those values in place.
TrialOrder with_settings(TrialOrder order, const Settings& swept);

}  // namespace trawl::runner
