#include "worker/data/synthetic_dataset.h"

#include <algorithm>
#include <numbers>
#include <vector>

namespace trawl::worker {
namespace {

constexpr std::uint64_t kSamples = 1 << 16;

// Sample i is the window of one strip of noise that starts at i.
class NoiseReader : public SampleReader {
 public:
  NoiseReader(const float* noise, const DatasetInfo& info) : noise_(noise), info_(info) {}

  int read(std::uint64_t index, Random& /*random*/, float* output) override {
    std::copy_n(noise_ + index, info_.shape.floats(), output);
    return Random(index).below(info_.classes);
  }

 private:
  const float* noise_;
  DatasetInfo info_;
};

class SyntheticDataset : public Dataset {
 public:
  SyntheticDataset(SampleShape shape, int classes)
      : info_{kSamples, classes, shape}, noise_(shape.floats() + kSamples) {
    Random random(0);
    // A variance of one, like normalised pixels.
    for (float& value : noise_) value = static_cast<float>(random.uniform(-1, 1) * std::numbers::sqrt3);
  }

  DatasetInfo info() const override { return info_; }
  std::unique_ptr<SampleReader> reader() const override {
    return std::make_unique<NoiseReader>(noise_.data(), info_);
  }

 private:
  DatasetInfo info_;
  std::vector<float> noise_;
};

}  // namespace

std::unique_ptr<Dataset> make_synthetic_dataset(SampleShape shape, int classes) {
  return std::make_unique<SyntheticDataset>(shape, classes);
}

}  // namespace trawl::worker
