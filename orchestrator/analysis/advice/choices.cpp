#include "orchestrator/analysis/advice/choices.h"

#include <algorithm>

#include "common/protocol.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/results/scaling.h"

namespace trawl::analysis {

Choices rank_choices(const Findings& findings) {
  Choices choices;
  for (const Json& row : best_results(findings.database, findings.sweep)) {
    const Measured* one = findings.find(row["trial_id"]);
    if (one != nullptr && one->stage->mode != protocol::kNoopMode &&
        one->stage->mode != protocol::kAllreduceMode)
      choices.best.push_back(one);
  }
  choices.ranked = choices.best;
  for (const ScalingSeries& series : find_scaling_series(findings)) {
    if (std::ranges::find_first_of(series.sizes, choices.best) == series.sizes.end()) continue;
    for (const Measured* one : series.sizes) {
      if (series.is_faster_than_smaller(*one) && !is_one_of(one, choices.best)) choices.ranked.push_back(one);
    }
  }
  choices.work = real_work(findings.sweep.work, choices.ranked);
  std::map<const Measured*, double> totals;
  for (const Measured* one : choices.ranked)
    totals[one] = findings.forecaster(*one).forecast(choices.work.samples).total_s();
  std::ranges::stable_sort(choices.ranked, {}, [&](const Measured* one) { return totals.at(one); });
  return choices;
}

}  // namespace trawl::analysis
