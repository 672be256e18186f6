// Turns the loader's batches into the tensors that a model takes, on its device.
#pragma once

#include <memory>

#include "worker/data/loading/loader.h"
#include "worker/train/nvjpeg.h"
#include "worker/train/optimisations.h"

namespace at {
class Tensor;
}

namespace trawl::worker {

class BatchFeeder {
 public:
  virtual ~BatchFeeder() = default;

  // On a GPU it returns once the work is queued. The batch's memory must stay as it is until the step that
  // uses it has completed.
  virtual void feed(const data::Batch& batch) = 0;
  // Of the latest batch. With CUDA graphs they never move.
  virtual const at::Tensor& inputs() const = 0;
  virtual const at::Tensor& targets() const = 0;
};

struct FeederOptions {
  data::DatasetInfo data;
  int batch_size = 0;
  bool on_gpu = false;
  Optimisations use;
  // For encoded images, whose format must also be uint8.
  std::shared_ptr<JpegBatchDecoder> decoder;
};

std::unique_ptr<BatchFeeder> make_batch_feeder(const FeederOptions& options);

}  // namespace trawl::worker
