// Speed-ups, and the table with a cell for each combination of some values.
#pragma once

#include "orchestrator/analysis/tables/selection.h"

namespace trawl::analysis {

// What speed-ups are over: in each mode, the fastest configuration that meets the conditions. Each cluster
// has its own, unless the conditions name a cluster or a trial.
class SpeedupBase {
 public:
  SpeedupBase(const RowSource& trials, const Conditions& conditions);

  bool empty() const { return rates_.empty(); }
  // The same rows with `speedup`, which is null where there is nothing to compare.
  RowSource applied_to(RowSource rows) const;

 private:
  std::string group_of(const Json& row) const;

  bool spans_clusters_;
  std::map<std::string, double> rates_;
};

struct Pivot {
  Json rows = Json::array();
  std::vector<Field> columns;
};

// Of two or more `keys`, the last goes across the table; the others go down it, after the mode. A cell gives
// the `shown` fields of the fastest configuration that belongs there. Each row is also that of its fastest
// cell, so that it can be sorted as trials are. Throws BadInput.
Pivot make_pivot(const RowSource& configurations, std::vector<Field> keys, const std::vector<Field>& shown);

}  // namespace trawl::analysis
