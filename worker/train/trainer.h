// The phases of a training step. On a GPU, each returns once its work is queued.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "worker/data/loader.h"
#include "worker/train/device.h"
#include "worker/train/settings.h"

namespace trawl::worker {

class Trainer {
 public:
  virtual ~Trainer() = default;

  // The batch's memory must stay as it is until the steps that use it have completed.
  virtual void set_batch(const Batch& batch) = 0;
  virtual void forward() = 0;
  virtual void backward() = 0;
  virtual void update_weights() = 0;

  // Over the steps since the last call, if there were any. Waits for the device.
  virtual std::optional<double> take_mean_loss() = 0;
  virtual std::int64_t parameter_count() const = 0;
};

std::unique_ptr<Trainer> make_trainer(const Settings& settings, const DatasetInfo& data,
                                      const Device& device);

}  // namespace trawl::worker
