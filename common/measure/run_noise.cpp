#include "common/measure/run_noise.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>

namespace trawl {

namespace {

// A run is taken to have been slowed from outside if it falls short by this, and by three deviations.
constexpr double kLeastSlowdown = 0.15;
constexpr double kDeviationsOfASlowdown = 3;
constexpr double kErrorsInAMargin = 2;

Estimate with_margin(double value, double margin) {
  return {value, Interval{std::max(0.0, value * (1 - margin)), value * (1 + margin)}};
}

}  // namespace

RunSummary RunSummary::in(const std::map<std::string, double>& measurements) {
  // A workload may have reported anything under these names before they were trawl's.
  const auto figure = [&](const char* name, double least, double most) {
    const auto found = measurements.find(name);
    return found == measurements.end() || !(found->second > least) ? least : std::min(found->second, most);
  };
  constexpr double kMostRuns = 1000;
  return {static_cast<int>(figure(kRunsMetric, 1, kMostRuns)), figure(kRunDeviationMetric, 0, 1),
          static_cast<int>(figure(kSlowedRunsMetric, 0, kMostRuns)), figure(kSlowedLossMetric, 0, kMostRuns)};
}

void RunSummary::write_to(std::map<std::string, double>& measurements) const {
  measurements[kRunsMetric] = runs;
  if (runs > 1) measurements[kRunDeviationMetric] = deviation;
  if (slowed == 0) return;
  measurements[kSlowedRunsMetric] = slowed;
  measurements[kSlowedLossMetric] = loss;
}

void RunNoise::add(const RunSummary& summary) {
  // A single run cannot show whether it was slowed.
  if (summary.runs + summary.slowed < 2) return;
  squares += summary.deviation * summary.deviation * (summary.runs - 1);
  freedom += summary.runs - 1;
  all_runs += summary.runs + summary.slowed;
  loss += summary.loss;
}

std::optional<double> RunNoise::deviation() const {
  return freedom > 0 ? std::optional(std::sqrt(squares / freedom)) : std::nullopt;
}

Rate RunNoise::widen(const Rate& rate, int runs) const {
  if (!rate || freedom <= 0) return rate;
  const double margin = boost::math::quantile(boost::math::students_t(freedom), 0.975) * standard_error(runs);
  const Estimate between = with_margin(rate->value, margin);
  const double kept = 1 - std::min(1.0, loss / std::max(1, all_runs));
  return Estimate{rate->value, Interval{std::min(rate->low(), between.low() * kept),
                                        std::max(rate->high(), between.high())}};
}

RunSeries::RunSeries(const Estimate& mean, const RunSummary& summary)
    : runs_(summary.runs, {mean.value, mean.margin() * std::sqrt(summary.runs)}),
      mean_(mean),
      summary_(summary) {
  if (runs_.size() < 2) return;
  // This gives them the same mean and deviation.
  const double offset = mean.value * summary.deviation * std::sqrt((summary.runs - 1) / 2.0);
  runs_[0].rate -= offset;
  runs_[1].rate += offset;
}

void RunSeries::add(const Estimate& rate, bool may_be_cold, bool others_were_cold, const RunNoise& noise) {
  if (others_were_cold) runs_.clear();
  runs_.push_back({rate.value, rate.margin(), may_be_cold});
  std::ranges::sort(runs_, {}, &OneRun::rate);
  const double usual = runs_[runs_.size() / 2].rate;
  const double slowdown = std::max(kLeastSlowdown, kDeviationsOfASlowdown * noise.standard_error(1));
  summary_ = {};
  std::vector<double> rates;
  double squared_margins = 0;
  for (const OneRun& run : runs_) {
    if (run.rate >= usual * (1 - slowdown)) {
      rates.push_back(run.rate);
      squared_margins += run.margin * run.margin;
    } else if (!run.may_be_cold) {
      ++summary_.slowed;
      summary_.loss += 1 - run.rate / usual;
    }
  }
  summary_.runs = static_cast<int>(rates.size());
  const double mean = boost::math::statistics::mean(rates);
  if (summary_.runs > 1 && mean > 0)
    summary_.deviation = std::sqrt(boost::math::statistics::sample_variance(rates)) / mean;
  const double margin = std::max(std::sqrt(squared_margins) / summary_.runs,
                                 kErrorsInAMargin * summary_.deviation / std::sqrt(summary_.runs));
  mean_ = margin > 0 || rate.interval ? with_margin(mean, margin) : Estimate{mean};
}

void Drift::add(std::vector<Mean> means) {
  if (means.size() < 2) return;
  // A lone run that fell far short met cold caches.
  const double fastest = std::ranges::max(means, {}, &Mean::rate).rate;
  std::erase_if(means,
                [&](const Mean& one) { return one.runs == 1 && one.rate < fastest * (1 - kLeastSlowdown); });
  double sum = 0, runs = 0;
  for (const Mean& one : means) {
    sum += one.rate * one.runs;
    runs += one.runs;
  }
  if (means.size() < 2 || sum <= 0) return;
  for (const Mean& one : means) squares_ += one.runs * std::pow(one.rate * runs / sum - 1, 2);
  freedom_ += static_cast<int>(means.size()) - 1;
  means_ += static_cast<int>(means.size());
  runs_ += runs;
}

Rate Drift::widen(const Rate& rate, const RunNoise& noise) const {
  if (!rate || freedom_ == 0) return rate;
  const double unexplained = squares_ / freedom_ - std::pow(noise.standard_error(1), 2);
  if (unexplained <= 0) return rate;
  const double margin = kErrorsInAMargin * std::sqrt(unexplained * means_ / runs_) * rate->value;
  return Estimate{rate->value,
                  Interval{std::max(0.0, rate->value - std::hypot(rate->value - rate->low(), margin)),
                           rate->value + std::hypot(rate->high() - rate->value, margin)}};
}

Estimate ratio_of(const Estimate& one, const Estimate& other) {
  const double ratio = one.value / other.value;
  const double factor = std::exp(std::hypot(one.margin(), other.margin()));
  return {ratio, Interval{ratio / factor, ratio * factor}};
}

}  // namespace trawl
