#include "common/search/gaussian_process.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace trawl {
namespace {

constexpr double kTypicalScale = 0.5;
constexpr double kTypicalCategoryScale = 1.5;
constexpr double kTuningStep = 1.6;
constexpr double kLeastRoughness = 1e-4;

double dot(const GaussianProcess::Vector& one, const GaussianProcess::Vector& other, std::size_t length) {
  return std::transform_reduce(one.data(), one.data() + length, other.data(), 0.0);
}

double typical_scale(bool is_category) { return is_category ? kTypicalCategoryScale : kTypicalScale; }

}  // namespace

double GaussianProcess::Belief::expected_gain_over(double value) const {
  const double lead = (mean - value) / deviation;
  const double density = std::exp(-lead * lead / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return deviation * (lead * std::erfc(-lead / std::numbers::sqrt2) / 2 + density);
}

GaussianProcess::GaussianProcess(std::vector<bool> is_category) : is_category_(std::move(is_category)) {
  for (bool category : is_category_) scales_.push_back(typical_scale(category));
}

double GaussianProcess::similarity(const Vector& one, const Vector& other) const {
  double squared = 0;
  for (std::size_t i = 0; i < scales_.size(); ++i) {
    const double gap = std::min(1.0, std::abs(one[i] - other[i])) / scales_[i];
    squared += gap * gap;
  }
  const double distance = std::sqrt(5 * squared);
  return (1 + distance + distance * distance / 3) * std::exp(-distance);
}

void GaussianProcess::solve_lower(Vector& values) const {
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] - dot(factor_[i], values, i)) / factor_[i][i];
}

double GaussianProcess::factorise() {
  factor_.clear();
  weights_.clear();
  double likelihood = 0;
  for (const Observation& observation : observations_) {
    Vector row(factor_.size());
    for (std::size_t i = 0; i < row.size(); ++i)
      row[i] = similarity(observation.place, observations_[i].place);
    solve_lower(row);
    const double variance = 1 + roughness_ + std::pow(observation.noise / deviation_, 2);
    row.push_back(std::sqrt(std::max(kLeastRoughness, variance - dot(row, row, row.size()))));
    likelihood -= std::log(row.back());
    factor_.push_back(std::move(row));
    weights_.push_back((observation.value - mean_) / deviation_);
  }
  solve_lower(weights_);
  for (std::size_t i = 0; i < scales_.size(); ++i)
    likelihood -= std::pow(std::log(scales_[i] / typical_scale(is_category_[i])), 2) / 2;
  return likelihood - dot(weights_, weights_, weights_.size()) / 2;
}

void GaussianProcess::fit(std::vector<Observation> observations, bool tune) {
  observations_ = std::move(observations);
  const auto count = static_cast<double>(observations_.size());
  mean_ = 0;
  for (const Observation& one : observations_) mean_ += one.value / count;
  double variance = 0;
  for (const Observation& one : observations_) variance += std::pow(one.value - mean_, 2) / count;
  deviation_ = variance > 0 ? std::sqrt(variance) : 1;

  double best = factorise();
  if (!tune) return;
  const auto try_both_ways = [&](double& setting, double step) {
    for (const double tried : {setting * step, std::max(kLeastRoughness, setting / step)}) {
      const double before = std::exchange(setting, tried);
      if (const double likelihood = factorise(); likelihood > best) {
        best = likelihood;
        return;
      }
      setting = before;
    }
  };
  for (double& scale : scales_) try_both_ways(scale, kTuningStep);
  try_both_ways(roughness_, kTuningStep * kTuningStep);
  factorise();
}

GaussianProcess::Belief GaussianProcess::predict(const Vector& place) const {
  Vector links(observations_.size());
  for (std::size_t i = 0; i < links.size(); ++i) links[i] = similarity(place, observations_[i].place);
  solve_lower(links);
  const double variance = std::max(0.0, 1 - dot(links, links, links.size())) + roughness_;
  return {mean_ + deviation_ * dot(links, weights_, links.size()), deviation_ * std::sqrt(variance)};
}

}  // namespace trawl
