// The phases of a step, on the feeder's latest batch. On a GPU, each returns once its work is queued.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "worker/train/batch_feeder.h"
#include "worker/train/optimisations.h"
#include "worker/train/ranks/communicator.h"
#include "worker/train/settings.h"

namespace trawl::worker {

// Copies on the host, for comparing with another implementation. Each tensor is in row-major order.
struct TrainerSnapshot {
  std::vector<float> inputs;
  std::vector<float> targets;
  // In infer mode only.
  std::vector<float> scores;
  // All the parameters, one after another. One without a gradient has zeros.
  std::vector<float> weights;
  std::vector<float> gradients;
};

class Trainer {
 public:
  virtual ~Trainer() = default;

  // In infer mode, the only phase.
  virtual void forward() = 0;
  // With a communicator it starts to sum the gradients, and the caller ends the round before the update.
  virtual void backward() = 0;
  // False while gradients are still being accumulated.
  virtual bool update_weights() = 0;

  // Over the steps since the last call, if there were any. Waits for the device.
  virtual std::optional<double> take_mean_loss() = 0;
  // The same, but on a GPU it is that of the call before, so that the queue is not drained.
  virtual std::optional<double> take_earlier_mean_loss() = 0;
  virtual std::int64_t parameter_count() const = 0;
  // Known from the first forward pass on. A backward pass counts as two forward passes.
  virtual double flops_per_sample() const = 0;
  // After a forward pass.
  virtual TrainerSnapshot snapshot() const = 0;
};

// `feeder` must outlive the result, and so must `communicator`, which may be null.
std::unique_ptr<Trainer> make_trainer(const Settings& settings, const Architecture& architecture,
                                      const data::DatasetInfo& data, const Optimisations& use,
                                      const BatchFeeder& feeder, Communicator* communicator);

}  // namespace trawl::worker
