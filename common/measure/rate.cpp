#include "common/measure/rate.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <numeric>
#include <span>

namespace trawl {
namespace {

using Blocks = std::span<const Span>;

constexpr std::size_t kMostBlocks = 4096;
constexpr std::size_t kBatches = 10;
// Correlation is judged on shorter batches: if these are nearly independent, those four times as long are.
constexpr std::size_t kShortBatches = 4 * kBatches;
constexpr double kMostCorrelation = 0.3;
constexpr double kMaterialChange = 0.02;
constexpr double kMaterialDrift = 0.05;
// Of the ten batches with time. Chance passes it once in a hundred runs.
constexpr double kTellingCorrelation = 0.765;
constexpr double kBurstFactor = 4;
constexpr double kMaterialBursts = 0.1;

Span total(Blocks blocks) {
  Span sum;
  for (const Span& block : blocks) sum += block;
  return sum;
}

// The marginal standard error rule (MSER): for each cut, the squared standard error of what remains.
std::vector<double> error_after_each_cut(Blocks blocks) {
  std::vector<double> errors(blocks.size());
  double seconds = 0, samples = 0, seconds_squared = 0, product = 0, samples_squared = 0;
  for (std::size_t cut = blocks.size(); cut-- > 0;) {
    const Span& block = blocks[cut];
    seconds += block.seconds;
    samples += block.samples;
    seconds_squared += block.seconds * block.seconds;
    product += block.seconds * block.samples;
    samples_squared += block.samples * block.samples;
    if (samples == 0 || seconds == 0) {
      errors[cut] = HUGE_VAL;
      continue;
    }
    const double cost = seconds / samples;
    const double scatter = seconds_squared - 2 * cost * product + cost * cost * samples_squared;
    // The floor keeps rounding from choosing the cut when all steps are equal.
    errors[cut] = std::max(scatter, 1e-9 * seconds_squared) / (seconds * seconds);
  }
  return errors;
}

// Noise alone favours some cut, the more so with few independent blocks, so a cut must gain more than noise
// would.
std::size_t best_cut(const std::vector<double>& errors, std::size_t latest, double independent_blocks) {
  const auto best =
      std::min_element(errors.begin(), errors.begin() + static_cast<std::ptrdiff_t>(latest) + 1);
  const double needed_gain = std::min(0.9, 12 / independent_blocks);
  return *best < errors[0] * (1 - needed_gain) ? static_cast<std::size_t>(best - errors.begin()) : 0;
}

// How much longer than the overall rate predicts each batch took, as a share of the mean batch's time.
std::vector<double> batch_deviations(Blocks blocks, const Span& all, std::size_t wanted) {
  const std::size_t count = std::min(wanted, blocks.size());
  std::vector<double> deviations(count);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    deviations[i * count / blocks.size()] +=
        (blocks[i].seconds / all.seconds - blocks[i].samples / all.samples) * static_cast<double>(count);
  }
  return deviations;
}

// Of each with the next, and no less than 0.
double correlation(const std::vector<double>& deviations) {
  const double spread = std::inner_product(deviations.begin(), deviations.end(), deviations.begin(), 1e-12);
  return std::max(
      0.0, std::inner_product(deviations.begin() + 1, deviations.end(), deviations.begin(), 0.0) / spread);
}

// Judged on the second half, which warm-up does not reach.
double count_independent(Blocks blocks) {
  const Blocks late = blocks.subspan(blocks.size() / 2);
  const Span all = total(late);
  const double next =
      all.samples > 0 && all.seconds > 0 ? correlation(batch_deviations(late, all, late.size())) : 0;
  return static_cast<double>(blocks.size()) * (1 - next) / (1 + next);
}

// By a straight line through the batches, whose deviations add up to 0.
bool has_trend(const std::vector<double>& deviations) {
  if (deviations.size() < kBatches) return false;
  double along = 0, spread = 0, scatter = 1e-12;
  for (std::size_t i = 0; i < kBatches; ++i) {
    const double time = (static_cast<double>(i) + 0.5) / kBatches - 0.5;
    along += time * deviations[i];
    spread += time * time;
    scatter += deviations[i] * deviations[i];
  }
  return std::abs(along / spread) > kMaterialDrift &&
         std::abs(along) > kTellingCorrelation * std::sqrt(spread * scatter);
}

bool has_bursts(Blocks blocks, const Span& all) {
  std::vector<double> times;
  for (const Span& block : blocks) times.push_back(block.seconds);
  const double usual = boost::math::statistics::median(times);
  std::erase_if(times, [&](double time) { return time <= kBurstFactor * usual; });
  return std::reduce(times.begin(), times.end()) > kMaterialBursts * all.seconds;
}

}  // namespace

Span& Span::operator+=(const Span& other) {
  steps += other.steps;
  samples += other.samples;
  seconds += other.seconds;
  for (const auto& [name, time] : other.phases) phases[name] += time;
  return *this;
}

void StepSeries::add(const Span& step) {
  if (first_.steps == 0) {
    first_ = step;
    return;
  }
  rest_ += step;
  if (!blocks_.empty() && blocks_.back().steps < steps_per_block_) {
    blocks_.back() += step;
    return;
  }
  if (blocks_.size() == kMostBlocks) {
    for (std::size_t i = 0; i < kMostBlocks / 2; ++i) blocks_[i] = total(Blocks(blocks_).subspan(2 * i, 2));
    blocks_.resize(kMostBlocks / 2);
    steps_per_block_ *= 2;
  }
  blocks_.push_back(step);
}

std::optional<RateEstimate> StepSeries::estimate(std::int64_t drain) const {
  if (rest_.samples <= 0 || rest_.seconds <= 0) return std::nullopt;
  const Blocks blocks = blocks_;
  const std::vector<double> errors = error_after_each_cut(blocks);
  const auto leaving = [&](std::size_t kept) {
    return blocks.size() - std::min(blocks.size(), std::max<std::size_t>(kept, kFewestMeasuredSteps));
  };
  const double independent = count_independent(blocks);
  const std::size_t latest = leaving(blocks.size() / 2);
  const std::size_t cut = std::max(best_cut(errors, latest, independent),
                                   std::min(latest, static_cast<std::size_t>(drain / steps_per_block_)));
  const Blocks kept = blocks.subspan(cut);

  RateEstimate estimate{.warmup = first_, .measured = total(kept)};
  estimate.warmup += total(blocks.first(cut));
  if (estimate.measured.samples <= 0 || estimate.measured.seconds <= 0) return std::nullopt;
  const std::vector<double> batches = batch_deviations(kept, estimate.measured, kBatches);
  estimate.margin = mean_margin(batches);
  estimate.drifting = has_trend(batches);
  estimate.bursty = has_bursts(kept, estimate.measured);
  const std::vector<double> short_batches = batch_deviations(kept, estimate.measured, kShortBatches);
  const double next = correlation(short_batches);
  estimate.correlated = next > kMostCorrelation;
  // Ten batches can agree by luck, and a rule that stops when they do would favour that. Forty rarely do.
  if (const auto second_opinion = mean_margin(short_batches)) {
    estimate.margin = std::max(estimate.margin.value_or(0), *second_opinion * std::sqrt(1 + 2 * next));
  }
  if (const std::size_t late_cut = best_cut(errors, leaving(blocks.size() / 4), independent);
      late_cut > cut) {
    const Span end = total(blocks.subspan(late_cut));
    estimate.settled = std::abs(end.samples / end.seconds / estimate.steady_rate() - 1) < kMaterialChange;
  }
  return estimate;
}

std::optional<double> mean_margin(const std::vector<double>& values) {
  if (values.size() < 2) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  const double t = boost::math::quantile(boost::math::students_t(count - 1), 0.975);
  return t * std::sqrt(boost::math::statistics::sample_variance(values) / count);
}

}  // namespace trawl
