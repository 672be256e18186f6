#include "worker/data/sets/sequence_view.h"

#include <algorithm>
#include <cmath>

namespace trawl::worker::data {
namespace {

// Welford's update.
struct RunningMoments {
  void add(double value) {
    const double distance = value - mean;
    mean += distance / ++count;
    squares += distance * (value - mean);
  }

  double count = 0;
  double mean = 0;
  double squares = 0;
};

bool steps_adjoin(const SequenceView& view) {
  return view.features.length == 1 || view.steps.stride == view.features.length * view.features.stride;
}

}  // namespace

SequenceView SequenceView::with_steps(std::int64_t first, std::int64_t count) const {
  return {start + first * steps.stride, convert, samples, {count, steps.stride}, features};
}

void SequenceView::fetch(std::uint64_t sample) const {
  const std::size_t reach = (steps.length - 1) * steps.stride + (features.length - 1) * features.stride + 1;
  if (reach <= steps.length * features.length * sizeof(double))
    MappedFile::fetch({start + sample * samples.stride, reach});
}

void SequenceView::read(std::uint64_t sample, float* output) const {
  const std::uint8_t* first = start + sample * samples.stride;
  if (steps_adjoin(*this))
    return convert(first, {steps.length * features.length, steps.stride / features.length}, output);
  for (std::int64_t step = 0; step < steps.length; ++step) {
    convert(first + step * steps.stride, features, output + step * features.length);
  }
}

Standardizer::Standardizer(const SequenceView& view) {
  constexpr std::int64_t kMostSamples = 1024;
  constexpr std::int64_t kMostValues = 1 << 24;
  std::vector<float> values(view.steps.length * view.features.length);
  const std::int64_t samples = std::clamp(kMostValues / std::ssize(values), std::int64_t{1},
                                          std::min(kMostSamples, view.samples.length));
  std::vector<RunningMoments> moments(view.features.length);
  for (std::int64_t i = 0; i < samples; ++i) {
    const std::int64_t sample = i * view.samples.length / samples;
    view.fetch(sample);
    view.read(sample, values.data());
    for (std::size_t step = 0; step < values.size(); step += moments.size()) {
      for (std::size_t feature = 0; feature < moments.size(); ++feature) {
        if (std::isfinite(values[step + feature])) moments[feature].add(values[step + feature]);
      }
    }
  }
  for (const RunningMoments& feature : moments) {
    mean_.push_back(static_cast<float>(feature.mean));
    const auto scale = static_cast<float>(std::sqrt(feature.count / feature.squares));
    scale_.push_back(std::isfinite(scale) ? scale : 1);
  }
}

void Standardizer::apply(std::span<float> steps) const {
  const std::size_t features = mean_.size();
  for (std::size_t step = 0; step < steps.size(); step += features) {
    for (std::size_t i = 0; i < features; ++i) steps[step + i] = (steps[step + i] - mean_[i]) * scale_[i];
  }
}

}  // namespace trawl::worker::data
