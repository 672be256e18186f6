#include "worker/train/trainer.h"

#include <algorithm>
#include <utility>

#include "worker/models/model.h"
#include "worker/train/loss_scaler.h"
#include "worker/train/sgd.h"
#include "worker/train/torch_compat.h"

namespace trawl::worker {
namespace {

std::optional<at::ScalarType> autocast_type(const std::string& precision) {
  if (precision == "bf16") return at::kBFloat16;
  if (precision == "fp16") return at::kHalf;
  return std::nullopt;
}

class AutocastScope {
 public:
  AutocastScope(c10::DeviceType device, at::ScalarType type) : device_(device), type_(type) {
    compat::set_autocast(device_, true, type_);
  }
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  ~AutocastScope() {
    compat::set_autocast(device_, false, type_);
    // Otherwise every later step would reuse this step's casts of the weights.
    at::autocast::clear_cache();
  }

 private:
  c10::DeviceType device_;
  at::ScalarType type_;
};

std::shared_ptr<Model> seeded_model(const std::string& name, const DatasetInfo& data, c10::Device device) {
  at::manual_seed(kSeed);
  std::shared_ptr<Model> model = make_model(name, data);
  model->to(device);
  return model;
}

// Small batches have noisy gradients, and diverge at the full rate.
double rate_share(int batch_size) { return std::min(1.0, batch_size / 64.0); }

class TorchTrainer : public Trainer {
 public:
  TorchTrainer(const Settings& settings, const DatasetInfo& data, c10::Device device)
      : device_(device),
        input_shape_{settings.batch_size, data.shape.channels, data.shape.height, data.shape.width},
        autocast_(autocast_type(settings.precision)),
        model_(seeded_model(settings.model, data, device)),
        optimizer_(model_->parameters(), model_->learning_rate() * rate_share(settings.batch_size)),
        loss_sum_(at::zeros({}, at::TensorOptions(device).dtype(at::kDouble))) {
    if (autocast_ == at::kHalf) scaler_.emplace(device);
  }

  // On a CPU this copies nothing.
  void set_batch(const Batch& batch) override {
    inputs_ = at::from_blob(batch.inputs.data(), input_shape_, at::kFloat)
                  .to(device_, at::kFloat, /*non_blocking=*/true);
    labels_ = at::from_blob(batch.labels.data(), {input_shape_.front()}, at::kLong)
                  .to(device_, at::kLong, /*non_blocking=*/true);
  }

  void forward() override {
    loss_ = at::cross_entropy_loss(scores().to(at::kFloat), labels_);
    loss_sum_ += loss_.detach();
    ++losses_;
  }

  void backward() override {
    const at::Tensor loss = std::exchange(loss_, {});
    (scaler_ ? scaler_->scale(loss) : loss).backward();
  }

  void update_weights() override {
    const std::vector<at::Tensor> gradients = optimizer_.take_gradients();
    if (!scaler_ || scaler_->unscale(gradients)) optimizer_.step(gradients);
  }

  std::optional<double> take_mean_loss() override {
    if (losses_ == 0) return std::nullopt;
    const double mean = loss_sum_.item<double>() / std::exchange(losses_, 0);
    loss_sum_.zero_();
    return mean;
  }

  std::int64_t parameter_count() const override {
    std::int64_t count = 0;
    for (const at::Tensor& parameter : model_->parameters()) count += parameter.numel();
    return count;
  }

 private:
  at::Tensor scores() {
    if (!autocast_) return model_->forward(inputs_);
    const AutocastScope scope(device_.type(), *autocast_);
    return model_->forward(inputs_);
  }

  c10::Device device_;
  std::vector<std::int64_t> input_shape_;
  std::optional<at::ScalarType> autocast_;
  std::shared_ptr<Model> model_;
  Sgd optimizer_;
  std::optional<LossScaler> scaler_;
  at::Tensor inputs_;
  at::Tensor labels_;
  at::Tensor loss_;
  // Summed on the device, so that a step need not wait for its loss.
  at::Tensor loss_sum_;
  int losses_ = 0;
};

}  // namespace

std::unique_ptr<Trainer> make_trainer(const Settings& settings, const DatasetInfo& data,
                                      const Device& device) {
  return std::make_unique<TorchTrainer>(settings, data, c10::Device(device.is_gpu() ? at::kCUDA : at::kCPU));
}

}  // namespace trawl::worker
