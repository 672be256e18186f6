#include "orchestrator/analysis/advice/choices.h"

#include <algorithm>
#include <cmath>

#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/results/scaling.h"
#include "orchestrator/plan/winners.h"

namespace trawl::analysis {

namespace {

void add_other_sizes(const SweepResults& results, const ScalingSeries& series, Choices& choices) {
  if (std::ranges::none_of(choices.best, [&](const Measured* best) { return series.has_twin_of(*best); }))
    return;
  for (const Measured* size : series.sizes) {
    const auto is_twin = [&](const Measured* other) { return other->is_twin_of(*size); };
    if (!series.is_faster_than_smaller(*size) || std::ranges::any_of(choices.ranked, is_twin)) continue;
    const auto fresh = std::ranges::find_if(
        results.measured, [&](const Measured& one) { return one.of_stage->confirms && is_twin(&one); });
    // A winner that was measured afresh, and is not among the best, has failed to beat the start.
    if (fresh == results.measured.end() || fresh->configuration == 0)
      choices.ranked.push_back(fresh == results.measured.end() ? size : &*fresh);
  }
}

// In a tie, the sooner wins.
const Measured* find_cheapest(const SweepResults& results, const Choices& choices) {
  const Measured* cheapest = nullptr;
  double least = HUGE_VAL;
  for (const Measured* one : choices.ranked) {
    const auto cost = results.forecaster(*one).forecast(choices.work.samples).cost();
    if (!cost || *cost <= 0 ||
        one->of_cluster->site.prices.unit != choices.soonest()->of_cluster->site.prices.unit)
      continue;
    const double doubt = cheapest == nullptr ? 0
                                             : std::hypot(one->rate.value_or(Estimate{}).margin(),
                                                          cheapest->rate.value_or(Estimate{}).margin());
    if (*cost * (1 + doubt) >= least) continue;
    cheapest = one;
    least = *cost;
  }
  return cheapest;
}

}  // namespace

bool is_clearly_sooner(const SweepResults& results, const Measured& one, const Measured& other,
                       double samples) {
  const plan::Forecast forecast = results.forecaster(one).forecast(samples);
  const double margin =
      std::hypot(one.rate.value_or(Estimate{}).margin(), other.rate.value_or(Estimate{}).margin());
  return plan::is_clearly_sooner(forecast.total_s(), results.forecaster(other).forecast(samples).total_s(),
                                 forecast.run_s, std::max(margin, one.of_stage->tolerance));
}

Choices rank_choices(const SweepResults& results, Goal goal) {
  Choices choices;
  for (const Best& best : best_results(results.database, results.sweep)) {
    const Measured* one = results.find(best.id);
    if (one != nullptr && one->mode != Mode::kNoop && one->mode != Mode::kAllreduce)
      choices.best.push_back(one);
  }
  choices.ranked = choices.best;
  for (const ScalingSeries& series : find_scaling_series(results)) add_other_sizes(results, series, choices);
  choices.work = real_work(results, choices.ranked);
  std::map<const Measured*, double> totals;
  for (const Measured* one : choices.ranked)
    totals[one] = results.forecaster(*one).forecast(choices.work.samples).total_s();
  std::ranges::stable_sort(choices.ranked, {}, [&](const Measured* one) { return totals.at(one); });
  // In a tie, the user keeps their GPU type.
  const Measured* start = choices.ranked.empty() ? nullptr : results.start_for(*choices.chosen());
  const auto own = std::ranges::find_if(choices.ranked, [&](const Measured* one) {
    return start != nullptr && one->cluster == start->cluster && one->gpu == start->gpu;
  });
  if (own != choices.ranked.end() &&
      !is_clearly_sooner(results, *choices.chosen(), **own, choices.work.samples))
    std::rotate(choices.ranked.begin(), own, own + 1);
  choices.cheapest = find_cheapest(results, choices);
  choices.goal = goal;
  return choices;
}

}  // namespace trawl::analysis
