#pragma once

#include <ATen/ATen.h>

namespace trawl::worker {

// Keeps fp16 gradients from underflowing. It follows Python's GradScaler, which LibTorch lacks.
class LossScaler {
 public:
  explicit LossScaler(c10::Device device);

  at::Tensor scale(const at::Tensor& loss) const { return loss * scale_; }
  // Undoes the scaling and adapts the scale, without waiting for the device. The result holds 1 if a gradient
  // overflowed, and the step must be skipped.
  at::Tensor unscale(at::TensorList gradients);

 private:
  at::Tensor scale_;
  at::Tensor good_steps_;
};

}  // namespace trawl::worker
