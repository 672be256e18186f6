#include "orchestrator/analysis/advice/choices.h"

#include <algorithm>

#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/results/scaling.h"

namespace trawl::analysis {

Choices rank_choices(const SweepResults& results) {
  Choices choices;
  for (const Best& best : best_results(results.database, results.sweep)) {
    const Measured* one = results.find(best.id);
    if (one != nullptr && one->mode != Mode::kNoop && one->mode != Mode::kAllreduce)
      choices.best.push_back(one);
  }
  choices.ranked = choices.best;
  for (const ScalingSeries& series : find_scaling_series(results)) {
    if (std::ranges::find_first_of(series.sizes, choices.best) == series.sizes.end()) continue;
    for (const Measured* one : series.sizes) {
      if (series.is_faster_than_smaller(*one) && !is_one_of(one, choices.best)) choices.ranked.push_back(one);
    }
  }
  choices.work = real_work(results.sweep.work, choices.ranked);
  std::map<const Measured*, double> totals;
  for (const Measured* one : choices.ranked)
    totals[one] = results.forecaster(*one).forecast(choices.work.samples).total_s();
  std::ranges::stable_sort(choices.ranked, {}, [&](const Measured* one) { return totals.at(one); });
  return choices;
}

}  // namespace trawl::analysis
