// The results of a stage's trials on one GPU type, and which of them another run could tell more about.
// docs/internals/search-method.md gives the rules.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "common/measure/stop_rule.h"
#include "common/records/job_folder.h"

namespace trawl::runner {

class Standings {
 public:
  // `known` are the finished trials on that GPU type. A fresh node has not run a trial yet.
  Standings(const StageRules& rules, const std::string& gpu, const std::vector<KnownTrial>& known,
            bool node_is_fresh);
  // Makes the result's rate the mean of the trial's runs.
  const KnownTrial& add(const TrialOrder& order, int run, TrialResult& result);
  const std::deque<KnownTrial>& trials() const { return trials_; }
  bool qualifies(const KnownTrial& trial) const {
    return !rules_.objective.disqualification(trial.order, trial.result);
  }
  struct Leaders {
    const KnownTrial* best = nullptr;
    const KnownTrial* winner = nullptr;
  };
  // Null while nothing can win.
  Leaders leaders() const;
  // What a trial must reach so as not to be stopped early.
  std::optional<Race> race_for(const TrialOrder& order) const;
  // Null if no further run can change the winner, or none is allowed.
  const KnownTrial* next_to_remeasure();

 private:
  // Beside each trial.
  struct History {
    RunSeries series;
    // When this job last ran it, in runs. 0 if it has not.
    int last_run = 0;
    bool was_first_on_node = false;
    bool has_failed_again = false;
  };
  struct Field {
    std::vector<std::size_t> places;
    std::vector<Entrant> entrants;
  };
  Ranking ranking() const;
  Entrant entrant_of(const Ranking& rule, const TrialOrder& order, const TrialResult& result) const;
  Field field(const Ranking& rule) const;
  bool may_run_again(std::size_t place) const;
  std::vector<std::size_t> held_back_by_order(std::size_t best) const;
  std::vector<std::size_t> short_of_runs(const Field& field, std::size_t best, std::size_t winner) const;
  std::vector<std::size_t> too_close_to_call(const Ranking& rule, const Field& field,
                                             std::size_t winner) const;
  const KnownTrial* next_in_turn(std::vector<std::size_t> places) const;
  const StageRules& rules_;
  StartingPoint start_;
  std::deque<KnownTrial> trials_;
  std::vector<History> histories_;
  bool node_is_fresh_;
  int runs_ = 0;
  int runs_to_break_ties_ = 0;
};

}  // namespace trawl::runner
