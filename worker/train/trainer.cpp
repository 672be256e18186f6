#include "worker/train/trainer.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "worker/models/model.h"
#include "worker/train/autocast_scope.h"
#include "worker/train/flop_counter.h"
#include "worker/train/graphed_phase.h"
#include "worker/train/loss.h"
#include "worker/train/loss_scaler.h"
#include "worker/train/optimizer.h"
#include "worker/train/ranks/gradient_buckets.h"
#include "worker/train/streams.h"

namespace trawl::worker {
namespace {

// As in torch.cuda.make_graphed_callables.
constexpr int kEagerUpdates = 3;

std::shared_ptr<Model> prepared_model(const Blueprint& blueprint, c10::Device device, bool channels_last) {
  at::manual_seed(kSeed);
  std::shared_ptr<Model> model = make_model(blueprint, device);
  if (!channels_last) return model;
  for (const at::Tensor& weight : model->parameters()) {
    if (weight.dim() == 4)
      weight.set_data(weight.detach().to(weight.options(), false, false, at::MemoryFormat::ChannelsLast));
  }
  return model;
}

int batches_per_update(const Settings& settings) {
  return settings.gradient_accumulation * settings.placement.ranks;
}

double learning_rate_for(const Settings& settings, const Model& model) {
  if (settings.optimizer == "adamw") return 3e-4;
  // Small batches have noisy gradients, and diverge at the full rate.
  return model.learning_rate() * std::min(1.0, settings.batch_size / 64.0 * batches_per_update(settings));
}

at::ScalarType type_named(const std::string& precision) {
  return precision == "bf16" ? at::kBFloat16 : precision == "fp16" ? at::kHalf : at::kFloat;
}

void append_values(const at::Tensor& tensor, std::vector<float>& values) {
  const at::Tensor on_host = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
  values.insert(values.end(), on_host.data_ptr<float>(), on_host.data_ptr<float>() + on_host.numel());
}

class TorchTrainer : public Trainer {
 public:
  TorchTrainer(const Settings& settings, const Blueprint& blueprint, const Optimisations& use,
               const BatchFeeder& feeder, Communicator* communicator)
      : settings_(settings),
        classes_(blueprint.data.classes),
        feeder_(feeder),
        device_(device_of(settings.has_gpu())),
        model_(prepared_model(blueprint, device_, use.channels_last)),
        loss_sum_(at::zeros({}, at::TensorOptions(device_).dtype(at::kDouble))),
        recorder_(use.cuda_graphs ? std::make_unique<compat::CudaGraphRecorder>() : nullptr),
        forward_(recorder_.get(), kEagerUpdates * accumulation(), [this] { run_forward(); }),
        backward_(recorder_.get(), kEagerUpdates * accumulation(), [this] { run_backward(); }),
        update_(recorder_.get(), kEagerUpdates, [this] { run_update(); }) {
    model_->train(settings.trains());
    if (!settings.trains()) return;
    std::vector<at::Tensor> parameters = model_->parameters();
    std::erase_if(parameters, [](const at::Tensor& parameter) { return !parameter.requires_grad(); });
    if (parameters.empty()) {
      throw std::runtime_error("the model " + settings.model.name +
                               " has no weights to train; use mode infer");
    }
    if (communicator != nullptr) {
      share_weights(model_->parameters(), *communicator, settings.placement);
      buckets_.emplace(parameters, *communicator, settings.bucket_size,
                       type_named(settings.reduction_precision));
      // So that dropout differs between ranks.
      if (settings.placement.rank > 0) at::manual_seed(kSeed + settings.placement.rank);
    }
    optimizer_.emplace(
        std::move(parameters),
        OptimizerOptions{settings.optimizer, learning_rate_for(settings, *model_), use.fused_optimizer});
    if (settings.precision == "fp16") scaler_.emplace(device_);
  }

  void forward() override {
    if (forward_flops_) {
      forward_();
    } else {
      forward_flops_ = count_flops([this] { forward_(); });
    }
    if (optimizer_) ++losses_;
  }

  void backward() override {
    if (buckets_ && accumulated_ + 1 == accumulation()) {
      buckets_->sum_during([this] { backward_(); });
    } else {
      backward_();
    }
  }

  bool update_weights() override {
    if (++accumulated_ < accumulation()) return false;
    accumulated_ = 0;
    if (buckets_) buckets_->deliver();
    update_();
    return true;
  }

  std::optional<double> take_mean_loss() override {
    const std::optional<double> earlier = take_earlier_mean_loss(), latest = read_copied_loss();
    return latest ? latest : earlier;
  }

  std::optional<double> take_earlier_mean_loss() override {
    const std::optional<double> earlier = read_copied_loss();
    if (losses_ == 0) return earlier;
    copied_loss_ = (loss_sum_ / std::exchange(losses_, 0))
                       .to(at::TensorOptions(at::kCPU).dtype(at::kDouble), /*non_blocking=*/true);
    loss_sum_.zero_();
    if (!device_.is_cuda()) return read_copied_loss();
    loss_copied_.emplace(at::kCUDA).record(current_stream());
    return earlier;
  }

  std::int64_t parameter_count() const override {
    std::int64_t count = 0;
    for (const at::Tensor& parameter : model_->parameters()) count += parameter.numel();
    return count;
  }

  double flops_per_sample() const override {
    return forward_flops_.value_or(0) * (optimizer_ ? 3 : 1) / settings_.batch_size;
  }

  TrainerSnapshot snapshot() const override {
    TrainerSnapshot copy;
    append_values(feeder_.inputs(), copy.inputs);
    append_values(feeder_.targets(), copy.targets);
    if (answers_.defined()) append_values(answers_, copy.scores);
    for (const at::Tensor& parameter : model_->parameters()) {
      append_values(parameter, copy.weights);
      append_values(parameter.grad().defined() ? parameter.grad() : at::zeros_like(parameter),
                    copy.gradients);
    }
    return copy;
  }

 private:
  std::optional<double> read_copied_loss() {
    if (!copied_loss_.defined()) return std::nullopt;
    if (loss_copied_) compat::synchronize(*loss_copied_);
    return std::exchange(copied_loss_, {}).item<double>();
  }

  int accumulation() const { return settings_.trains() ? settings_.gradient_accumulation : 1; }

  at::Tensor scores() {
    const AutocastScope autocast(device_.type(), settings_.precision);
    return model_->forward(feeder_.inputs());
  }

  // A graph replays only the device's part of these three, so they must keep no count on the host.
  void run_forward() {
    if (!optimizer_) {
      const c10::InferenceMode no_autograd;
      answers_.reset();
      answers_ = scores();
      return;
    }
    if (accumulation() == 1) optimizer_->free_gradients();
    loss_ = loss_of(scores(), feeder_.targets(), classes_);
    loss_sum_ += loss_.detach();
  }

  void run_backward() {
    at::Tensor loss = std::exchange(loss_, {});
    // Dividing here makes the sum of the gradients their mean, with no pass over them.
    if (const int batches = batches_per_update(settings_); batches > 1) loss = loss / batches;
    (scaler_ ? scaler_->scale(loss) : loss).backward();
  }

  // The ranks now hold equal gradients, so they agree on whether one overflowed.
  void run_update() {
    optimizer_->step(scaler_ ? scaler_->unscale(optimizer_->gradients()) : at::Tensor());
    // Zeroed instead of freed, so that every backward pass is the same and one graph serves them all.
    if (accumulation() > 1) optimizer_->zero_gradients();
  }

  Settings settings_;
  int classes_;
  const BatchFeeder& feeder_;
  c10::Device device_;
  std::shared_ptr<Model> model_;
  std::optional<Optimizer> optimizer_;  // None in infer mode.
  std::optional<LossScaler> scaler_;
  std::optional<GradientBuckets> buckets_;
  at::Tensor answers_;
  at::Tensor loss_;
  // Summed on the device, so that a step need not wait for its loss.
  at::Tensor loss_sum_;
  at::Tensor copied_loss_;
  std::optional<c10::Event> loss_copied_;
  int losses_ = 0;
  int accumulated_ = 0;
  std::optional<double> forward_flops_;
  std::unique_ptr<compat::CudaGraphRecorder> recorder_;
  GraphedPhase forward_;
  GraphedPhase backward_;
  GraphedPhase update_;
};

}  // namespace

std::unique_ptr<Trainer> make_trainer(const Settings& settings, const Architecture& architecture,
                                      const data::DatasetInfo& data, const Optimisations& use,
                                      const BatchFeeder& feeder, Communicator* communicator) {
  return std::make_unique<TorchTrainer>(settings, Blueprint{architecture, data, use.fused_attention}, use,
                                        feeder, communicator);
}

}  // namespace trawl::worker
