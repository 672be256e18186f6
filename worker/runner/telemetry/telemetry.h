// What a trial uses of the machine while it runs.
#pragma once

#include <span>

#include "common/trial/objective.h"
#include "worker/runner/process/process_tree.h"
#include "worker/runner/telemetry/gpus.h"

namespace trawl::runner {

// On the steady clock.
struct Window {
  double begin = 0;
  double end = 0;
};

class Telemetry {
 public:
  // Counts from now.
  explicit Telemetry(std::vector<Gpu> gpus);

  void sample();
  void sample_if_due();
  // Once every process of the trial has been waited for.
  void finish();

  // Means are over `measured` if it holds two samples, and else over the whole trial.
  Measurements summary(const Window& measured, int cpus) const;
  // At most 60 points, each the mean since the one before.
  Json series() const;

 private:
  struct Sample {
    double time = 0;
    TreeUsage tree;
    std::vector<GpuReading> gpus;
  };
  using Samples = std::span<const Sample>;

  void add(TreeUsage tree);
  static std::optional<double> rate_of(Samples samples, std::optional<double> TreeUsage::*counter);
  // Of the samples after the first, and of one GPU or of all.
  template <typename Reading>
  static std::optional<double> mean_of(Samples samples, Reading reading, std::optional<std::size_t> gpu = {});
  static std::optional<double> power_by_counter(Samples samples);
  void summarise_gpus(Samples measured, Measurements& figures) const;

  std::vector<Gpu> gpus_;
  TreeMeter meter_;
  std::vector<Sample> samples_;
  double interval_;
  double next_sample_ = 0;
  std::optional<double> ram_peak_;
  std::optional<double> gpu_memory_peak_;
};

}  // namespace trawl::runner
