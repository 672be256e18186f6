// Speed-ups, and the table with a cell for each combination of some values.
#pragma once

#include "orchestrator/analysis/tables/selection.h"

namespace trawl::analysis {

// What speed-ups are over: in each mode, the fastest configuration that meets the conditions. Each cluster
// has its own, unless the conditions name a cluster or a trial.
class SpeedupBase {
 public:
  SpeedupBase(const TrialSource& trials, const Conditions& conditions);

  bool empty() const { return rates_.empty(); }
  // Nothing where there is nothing to compare.
  std::optional<double> speedup_of(const store::Trial& trial) const;

 private:
  std::pair<Mode, std::string> group_of(const store::Trial& trial) const;

  bool spans_clusters_;
  std::map<std::pair<Mode, std::string>, double> rates_;
};

struct Pivot {
  std::vector<Json> rows;
  std::vector<Field> columns;
};

// Of two or more `keys`, the last goes across the table; the others go down it, after the mode. A cell gives
// the `shown` fields of the fastest configuration that belongs there. Each row is also that of its fastest
// cell, so that it can be sorted as trials are. Throws BadInput.
Pivot make_pivot(const Source<plan::Configuration>& configurations,
                 const std::function<Json(const store::Trial&)>& row_of, std::vector<Field> keys,
                 const std::vector<Field>& shown);

}  // namespace trawl::analysis
