#include "worker/train/loss_scaler.h"

namespace trawl::worker {

LossScaler::LossScaler(c10::Device device)
    : scale_(at::full({}, 65536, at::TensorOptions(device).dtype(at::kFloat))),
      good_steps_(at::zeros({}, at::TensorOptions(device).dtype(at::kInt))) {}

at::Tensor LossScaler::unscale(at::TensorList gradients) {
  at::Tensor overflowed = at::zeros_like(scale_);
  at::_amp_foreach_non_finite_check_and_unscale_(gradients, overflowed, scale_.reciprocal());
  at::_amp_update_scale_(scale_, good_steps_, overflowed, /*scale_growth_factor=*/2,
                         /*scale_backoff_factor=*/0.5, /*growth_interval=*/2000);
  return overflowed;
}

}  // namespace trawl::worker
