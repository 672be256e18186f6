// Taking the repeats of a configuration together. Winners, tables, comparisons and the report all go by this.
#pragma once

#include "common/measure/estimate.h"
#include "common/trial/objective.h"
#include "common/trial/trial.h"
#include "orchestrator/store/trials.h"

namespace trawl::plan {

// The trial that stands for its repeats, with the rate of them all: their mean, and the interval between
// them. With one repeat, the interval comes from the sweep's noise. That trial is the middle one of those
// that are done, unless one ran out of memory.
struct Configuration : store::Trial {
  Strings trials;
  // Of each repeat that is done.
  std::vector<Estimate> runs;
  int repeats = 0;
  int failed_repeats = 0;
  // Of all of its repeats.
  int total_runs = 0;
  // The mean of the objective's metric.
  double mean_figure = 0;
  // A configuration that only sometimes fits, diverges, or meets the objective's limits is not one to
  // recommend.
  bool is_ruled_out = false;

  bool can_win() const { return state == TrialState::kDone && !is_ruled_out; }
};

// Keeps little of each trial, so that a table of millions can be folded in two passes.
class Repeats {
 public:
  void add(const store::Trial& trial, const Objective& objective);
  const std::string& representative() const;
  Configuration fold(const store::Trial& representative, const RunNoise& noise) const;

 private:
  struct Done {
    double figure = 0;
    std::string trial;
    Rate rate;
  };

  Strings trials_;
  // By figure, so that rounding does not depend on the order of reading.
  std::vector<Done> done_;
  int failed_ = 0;
  int runs_ = 0;
  bool is_ruled_out_ = false;
  // The trial whose state says the most, and how much that is.
  std::string most_telling_;
  int weight_ = -1;
};

// Of one stage's trials.
std::vector<Configuration> fold_repeats(const std::vector<store::Trial>& trials, const Objective& objective,
                                        const RunNoise& noise = {});

}  // namespace trawl::plan
