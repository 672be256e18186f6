#include "orchestrator/analysis/compare/rate_change.h"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

namespace trawl::analysis {
namespace {

constexpr double kFalseAlarmShare = 0.05;
// A run's own interval comes from ten batch means.
constexpr double kFreedomWithinRun = 9;
// The most that the other configurations count for, in the estimate of how one scatters.
constexpr double kMostBorrowedFreedom = 4;

// Of the logarithm of a mean rate, or of a ratio of two.
struct RateScatter {
  double variance = 0;
  double freedom = kFreedomWithinRun;
};

double two_sided_t(double freedom, double outside) {
  return boost::math::quantile(boost::math::students_t(freedom), 1 - outside / 2);
}

// Between the repeats; but a few can agree by luck, so never less than their own intervals imply.
std::optional<RateScatter> scatter_of(const plan::Configuration& configuration) {
  const std::vector<Estimate>& runs = configuration.runs;
  const auto count = static_cast<double>(runs.size());
  const double mean = value_of(configuration.rate).value_or(0);
  std::vector<double> shares;
  RateScatter within;
  for (const Estimate& run : runs) {
    shares.push_back(run.value / mean);

    const double margin = run.high() / mean - shares.back();
    within.variance += std::pow(margin / two_sided_t(kFreedomWithinRun, kFalseAlarmShare) / count, 2);
  }
  if (runs.size() == 1) return runs[0].interval ? std::optional(within) : std::nullopt;
  const RateScatter between{boost::math::statistics::sample_variance(shares) / count, count - 1};
  return between.variance > within.variance ? between : within;
}

// Welch's.
std::optional<RateScatter> scatter_of_ratio(const RatePair& pair) {
  const auto first = scatter_of(pair.before), second = scatter_of(pair.after);
  if (!first || !second) return std::nullopt;
  const double variance = first->variance + second->variance;
  const double terms =
      std::pow(first->variance, 2) / first->freedom + std::pow(second->variance, 2) / second->freedom;
  return RateScatter{variance, terms > 0 ? variance * variance / terms : kFreedomWithinRun};
}

// Two or three repeats say little of their own scatter. So it is drawn towards that of the other
// configurations with repeats, as in a moderated t-test.
void share_scatter(const std::vector<RatePair>& pairs, std::vector<std::optional<RateScatter>>& scatters) {
  // Each with what turns the variance of one run into its own.
  std::vector<std::pair<RateScatter*, double>> repeated;
  double sum = 0;
  double freedom = 0;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto before = static_cast<double>(pairs[i].before.runs.size());
    const auto after = static_cast<double>(pairs[i].after.runs.size());
    if (!scatters[i] || before < 2 || after < 2) continue;
    const auto [scatter, scale] = repeated.emplace_back(&*scatters[i], 1 / before + 1 / after);
    sum += scatter->variance / scale;
    freedom += scatter->freedom;
  }
  if (repeated.size() < 2) return;
  for (const auto& [scatter, scale] : repeated) {
    const double others =
        std::max(0.0, sum * scale - scatter->variance) / static_cast<double>(repeated.size() - 1);
    const double borrowed = std::min(kMostBorrowedFreedom, freedom - scatter->freedom);
    const double total = borrowed + scatter->freedom;
    *scatter = {(borrowed * others + scatter->freedom * scatter->variance) / total, total};
  }
}

}  // namespace

std::vector<RateChange> rate_changes(const std::vector<RatePair>& pairs) {
  std::vector<std::optional<RateScatter>> scatters;
  std::ranges::transform(pairs, std::back_inserter(scatters), scatter_of_ratio);
  share_scatter(pairs, scatters);
  std::vector<RateChange> changes;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const double ratio = pairs[i].after.rate->value / pairs[i].before.rate->value;
    RateChange& change = changes.emplace_back(RateChange{ratio - 1});
    const std::optional<RateScatter>& scatter = scatters[i];
    if (!scatter) continue;
    const double t = two_sided_t(scatter->freedom, kFalseAlarmShare / static_cast<double>(pairs.size()));
    // The allowance is common to all pairs, so it does not grow with their number. A fall of just that much
    // is at the edge.
    const double margin = std::hypot(t * std::sqrt(scatter->variance), std::log1p(-pairs[i].noise));
    change.interval = {ratio * std::exp(-margin) - 1, ratio * std::exp(margin) - 1};
  }
  return changes;
}

}  // namespace trawl::analysis
