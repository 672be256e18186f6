// The best configurations of a whole sweep, from the winners of its stages.
#pragma once

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::analysis {

// The trial has the rate of all of the winner's repeats.
struct Best : store::Trial {
  store::Winner winner;
  Objective objective;
  // Its stage has not been decided.
  bool provisional = false;
  // It counts a retry that its stage's decision did not.
  bool retried = false;
  bool recommended = false;
  // How many its runs were on.
  int nodes = 1;
  // For `best --by`: the values that it is the best for.
  Json by;
};

void to_json(Json& row, const Best& best);

// For each cluster and GPU type, in one mode: `train` if there is any. The fastest is first.
std::vector<Best> best_results(const store::Database& database, const spec::Sweep& sweep,
                               std::optional<Mode> mode = {});

// The same for each combination of values that the fields take. If one of the fields is the mode, every mode
// has its rows.
std::vector<Best> best_results_by(const store::Database& database, const spec::Sweep& sweep,
                                  const std::vector<Field>& fields, std::optional<Mode> mode);

}  // namespace trawl::analysis
