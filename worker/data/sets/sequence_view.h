// An .npy array seen as samples, each of steps, each of features. Samples may overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/data/sets/npy_file.h"

namespace trawl::worker::data {

struct SequenceView {
  const std::uint8_t* start = nullptr;
  NpyConverter convert = nullptr;
  NpyAxis samples;
  NpyAxis steps;
  NpyAxis features;

  // The same samples, cut down to `count` steps from `first`.
  SequenceView with_steps(std::int64_t first, std::int64_t count) const;

  // Brings the sample into memory, unless its values are scattered over the file.
  void fetch(std::uint64_t sample) const;
  // Step after step.
  void read(std::uint64_t sample, float* output) const;
};

// Gives each feature a mean of 0 and a deviation of 1. Raw measurements, such as prices, would make training
// diverge.
class Standardizer {
 public:
  // Estimates from evenly spaced samples, so that opening a large file stays quick.
  explicit Standardizer(const SequenceView& view);

  void apply(std::span<float> steps) const;

 private:
  std::vector<float> mean_;
  std::vector<float> scale_;
};

}  // namespace trawl::worker::data
